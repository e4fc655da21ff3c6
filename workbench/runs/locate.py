"""Finds runs: one by its location, those in a folder, and those that this user has started."""

from pathlib import Path

from platformdirs import user_state_path

from workbench.errors import InputError
from workbench.runs import layout
from workbench.runs.files import LocalFiles
from workbench.runs.folder import RunFolder
from workbench.runs.run import Run


def is_run(folder: Path) -> bool:
    return (folder / layout.INFO).is_file()


def own_folder(location: str) -> Path:
    """The folder of a run that this program made, and so can stop or resume."""
    folder = Path(location).expanduser()
    if not folder.exists():
        raise InputError(f"{location}: no such folder. Give the folder that `run`, `eval` or `demo` printed.")
    if not is_run(folder):
        inside = runs_in(folder)
        hint = f"Name one of the runs in it, such as {inside[-1]}." if inside else "Give the folder of one run."
        raise InputError(f"{location}: not a run, for it has no {layout.INFO}. {hint}")
    return folder.resolve()


def open_run(location: str) -> Run:
    return RunFolder(LocalFiles(own_folder(location)))


def runs_in(folder: Path) -> list[Path]:
    """The runs in a folder of runs, or in a project's `runs` folder."""
    return sorted(info.parent for pattern in ("*", "runs/*") for info in folder.glob(f"{pattern}/{layout.INFO}"))


def _register() -> Path:
    return user_state_path("lightning-workbench") / "runs.txt"


def remember(folder: Path) -> None:
    _register().parent.mkdir(parents=True, exist_ok=True)
    with _register().open("a", encoding="utf-8") as register:
        register.write(f"{folder.resolve()}\n")


def known_runs() -> list[Path]:
    """The runs that this user has started and that still exist, then those under the working folder."""
    lines = _register().read_text(encoding="utf-8").splitlines() if _register().exists() else []
    folders = [*map(Path, lines), *runs_in(Path.cwd())]
    return [folder for folder in dict.fromkeys(folders) if is_run(folder)]

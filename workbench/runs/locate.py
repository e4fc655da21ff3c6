"""Finds runs: one by its location, those in a folder, and those that this user has started."""

import os
from pathlib import Path

from platformdirs import user_state_path

from workbench.errors import InputError
from workbench.runs import layout
from workbench.runs.files import LocalFiles
from workbench.runs.folder import RunFolder
from workbench.runs.run import Reading, Run


def is_run(folder: Path) -> bool:
    return (folder / layout.INFO).is_file()


def own_folder(location: str) -> Path:
    """The folder of a run that this program made, and so can stop or resume."""
    folder = Path(location).expanduser()
    if not folder.exists():
        raise InputError(f"{location}: no such folder. Give the folder that `run`, `eval` or `demo` printed.")
    if not is_run(folder):
        from workbench.runs.formats.discovery import reader_of

        if reader := reader_of(folder):
            raise InputError(
                f"{location}: {reader.TRAINER} made this run, so it can be read but not stopped or resumed."
            )
        inside = runs_in(folder)
        hint = f"Name one of the runs in it, such as {inside[-1]}." if inside else "Give the folder of one run."
        raise InputError(f"{location}: not a run, for it has no {layout.INFO}. {hint}")
    return folder.resolve()


def open_run(location: str, reading: Reading = "whole") -> Run:
    """A run of ours, or another trainer's folder or file, or the only such output under a folder."""
    path = Path(os.path.expanduser(location))  # noqa: PTH111 (pathlib raises for an unknown user)
    if not path.exists():
        raise InputError(f"{location}: no such folder or file. Give a run's folder, or another trainer's output.")
    if is_run(path):
        return RunFolder(LocalFiles(path))
    from workbench.runs.formats.discovery import open_other

    return open_other(path, reading)


def runs_in(folder: Path) -> list[Path]:
    """The runs in a folder of runs or in a project's `runs` folder, and other trainers' output under it."""
    from workbench.runs.formats.discovery import own_runs_below, runs_below

    return sorted([*own_runs_below(folder), *runs_below(folder)])


def _register() -> Path:
    return user_state_path("lightning-workbench") / "runs.txt"


def remember(folder: Path) -> None:
    _register().parent.mkdir(parents=True, exist_ok=True)
    with _register().open("a", encoding="utf-8") as register:
        register.write(f"{folder.resolve()}\n")


def known_runs() -> list[Path]:
    """The runs that this user has started and that still exist, then those under the working folder."""
    lines = _register().read_text(encoding="utf-8").splitlines() if _register().exists() else []
    return list(dict.fromkeys([*filter(is_run, map(Path, lines)), *runs_in(Path.cwd())]))

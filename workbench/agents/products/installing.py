"""Installs a product in a folder of its own with pip or npm, whose index, proxy and cache settings apply."""

import fcntl
import shutil
import sys
from pathlib import Path

from workbench.agents.products.release import FOLDER_VARIABLE, WHOLE, Release
from workbench.errors import InputError, WorkbenchError
from workbench.runtime.building import OnProgress, Progress, pip_progress, run_step


def _with_pip(release: Release, python: str, on_progress: OnProgress) -> None:
    if shutil.which(python) is None:
        raise InputError(f"--python {python}: not an interpreter. Give the path of one.")
    on_progress(Progress("Creating the environment", str(release.folder)))
    run_step([python, "-m", "venv", str(release.folder)], f"{python} could not make an environment.", lambda _: None)
    pip = [str(release.folder / "bin" / "python"), "-I", "-u", "-m", "pip", "install", "--no-input"]
    failure = f"pip could not install {release.title}. If it needs another Python, name one with --python."
    run_step([*pip, *release.requirements], failure, pip_progress(on_progress))


def _with_npm(release: Release, on_progress: OnProgress) -> None:
    if (npm := shutil.which("npm")) is None:
        raise WorkbenchError(f"{release.title} is installed with npm, which is not on the PATH. Install Node.js.")
    on_progress(Progress("Fetching", " ".join(release.requirements)))
    release.folder.mkdir()
    # Each has a native program in an optional package. Their scripts only link to it, and it needs no Node.js.
    options = ["--prefix", str(release.folder), "--include=optional", "--ignore-scripts", "--no-audit", "--no-fund"]
    run_step(
        [npm, "install", *options, *release.requirements], f"npm could not install {release.title}.", lambda _: None
    )


def install(release: Release, on_progress: OnProgress, python: str | None = None) -> Path:
    """Returns the program. An installation that is whole is reused, and one that is not is never left behind."""
    folder = release.folder
    if program := release.installed:
        return program
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = (folder.parent / f".{folder.name}.lock").open("a")
    except OSError as error:
        raise InputError(f"{folder.parent}: {error.strerror}. Name another folder in {FOLDER_VARIABLE}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_progress(Progress("Waiting", f"another command is installing {release.title}"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        if program := release.installed:
            return program
        try:
            shutil.rmtree(folder, ignore_errors=True)
            if release.installer == "pip":
                _with_pip(release, python or sys.executable, on_progress)
            else:
                _with_npm(release, on_progress)
            if (program := release.find_program()) is None:
                raise WorkbenchError(f"{release.title} {release.version} has no program for this machine.")
            (folder / WHOLE).touch()
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return program

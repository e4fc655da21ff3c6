"""Builds a virtual environment with pip, so that the user's own index, proxy and cache settings apply."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from workbench.errors import InputError, WorkbenchError
from workbench.health.examination import examine
from workbench.runtime.pins import PYTHONS, WANTED, Flavour, pins_file

_RECORD = "workbench-runtime.json"
"""Written first, to show that the folder is ours to remove, and again last, to show that it is whole."""
_KEPT_LINES = 15
_IMPORTS = ["torch", "msgspec", "swift.pipelines:rlhf_main", "swift.rlhf_trainers:GRPOTrainer"]


@dataclass(frozen=True)
class Progress:
    stage: str
    detail: str = ""


OnProgress = Callable[[Progress], None]
"""If it raises, the build is undone and the error passed on."""


def _fingerprint(flavour: Flavour) -> str:
    return hashlib.sha256(repr(WANTED[flavour]).encode() + pins_file(flavour).read_bytes()).hexdigest()[:8]


def default_folder(flavour: Flavour) -> Path:
    """Other pins get another folder, so that an upgrade never changes the environment under a run."""
    return user_data_path("lightning-workbench") / "runtimes" / f"{flavour}-{_fingerprint(flavour)}"


def _base_python(flavour: Flavour, given: str | None) -> str:
    """The first that works, since a version manager leaves commands for Pythons that are not active."""
    versions = PYTHONS[flavour]
    for python in [given] if given else [sys.executable, *(f"python{version}" for version in versions)]:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run([python, "--version"], capture_output=True, text=True, check=True, timeout=60).stdout
            if said.startswith(tuple(f"Python {version}." for version in versions)):
                return python
    found = f"{given} is not that" if given else "none was found"
    raise InputError(f"The {flavour} pins are for Python {' or '.join(versions)}, and {found}. Name one with --python.")


def run_step(argv: list[str], failure: str, on_line: Callable[[str], None]) -> None:
    # These would let pip take packages elsewhere for installed, or put its own there.
    elsewhere = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_USER")
    env = {name: value for name, value in os.environ.items() if name not in elsewhere} | {"PYTHONUNBUFFERED": "1"}
    last: deque[str] = deque(maxlen=_KEPT_LINES)
    with subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=env,
        errors="replace",
        process_group=0,
    ) as process:
        assert process.stdout
        try:
            for line in filter(None, map(str.strip, process.stdout)):
                last.append(line[:300])
                on_line(line)
        except BaseException:
            # Its children too, or they would go on writing into the folder that is about to be removed.
            os.killpg(process.pid, signal.SIGKILL)
            process.stdout.read()
            raise
    if process.returncode:
        raise WorkbenchError("\n".join([f"{failure} Nothing was kept. It said:", *(f"    {line}" for line in last)]))


def pip_progress(on_progress: OnProgress) -> Callable[[str], None]:
    found: set[str] = set()

    def on_line(line: str) -> None:
        if line.startswith("Installing collected packages"):
            on_progress(Progress("Installing", f"{line.count(',') + 1} packages, which takes a few minutes"))
        elif match := re.match(r"(?:Collecting|Processing) (?:\S*/)?([\w.-]+?)(?:-\d\S*|[^\w.-].*)?(?: |$)", line):
            found.add(match[1])
            on_progress(Progress("Fetching", f"package {len(found)}, {match[1]}"))
        elif match := re.match(r"Downloading (?:\S*/)?(\S+?)-\d\S* (\(.* [MG]B\))", line):
            on_progress(Progress("Fetching", f"package {len(found)}, {match[1]} {match[2]}"))

    return on_line


def _verify(python: Path, flavour: Flavour) -> None:
    """Only what works on any machine, since an environment may be built where there is no GPU."""
    answers = examine(str(python), {"imports": {"names": _IMPORTS}, "seam": {"megatron": False}}, {})
    if faults := [
        answer.error or "; ".join(answer.value) for answer in answers.values() if answer.error or answer.value
    ]:
        raise WorkbenchError(f"The new {flavour} environment does not work: {faults[0]}. Nothing was kept.")


@contextlib.contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    if folder.exists() and not (folder / _RECORD).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists, and `runtime install` did not make it. Choose another --output.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        record = (folder / _RECORD).open("a")
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another --output.") from None
    with record:
        try:
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WorkbenchError(f"{folder}: another `runtime install` is at work there. Wait for it.") from None
        yield


def build(flavour: Flavour, folder: Path, on_progress: OnProgress, base: str | None = None) -> Path:
    """Returns the interpreter. An environment that is whole is reused, and one that is not is never left behind.

    It is built in place, because a virtual environment's scripts hold its path.
    """
    folder = folder.absolute()
    python, record = folder / "bin" / "python", json.dumps({"for": flavour, "pins": _fingerprint(flavour)})
    base = _base_python(flavour, base)
    with _claimed(folder):
        if (existing := (folder / _RECORD).read_text()) == record and python.exists():
            on_progress(Progress("Already built"))
            return python
        if existing and existing != record:
            raise InputError(f"{folder}: holds another environment, which a run may use. Choose another --output.")
        try:
            (folder / _RECORD).write_text("")
            # What a killed build left. The record stays, since it is the lock.
            for entry in folder.iterdir():
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
            on_progress(Progress("Creating the environment", str(folder)))
            run_step([base, "-m", "venv", str(folder)], f"{base} could not make a virtual environment.", lambda _: None)
            pip = [
                str(python),
                "-I",
                "-u",
                "-m",
                "pip",
                "install",
                "--no-input",
                "--constraint",
                str(pins_file(flavour)),
            ]
            run_step([*pip, *WANTED[flavour]], "pip could not install the pinned packages.", pip_progress(on_progress))
            on_progress(Progress("Trying the imports"))
            _verify(python, flavour)
            (folder / _RECORD).write_text(record)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return python

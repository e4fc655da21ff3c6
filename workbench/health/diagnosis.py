"""Says why a run failed."""

import re
import signal
from pathlib import Path

from workbench.runs import layout
from workbench.runs.records import Diagnosis, Episode

_ERROR = re.compile(r"^(?:\[rank\d+\]: |\(\w+ pid=\d+\) )?((?:[\w.]+\.)?\w*(?:Error|Exception)\b:?.*)$", re.MULTILINE)
_TAIL_BYTES = 1 << 20


def diagnose_exit(folder: Path, process: str, status: int, log_start: int) -> Diagnosis:
    """`log_start` is where this attempt's part of the process's log begins."""
    log = layout.log(process)
    with (folder / log).open("rb") as file:
        file.seek(max(log_start, (folder / log).stat().st_size - _TAIL_BYTES))
        errors = [error for error in _ERROR.findall(file.read().decode(errors="replace")) if "ChildFailed" not in error]
    if status - 128 == signal.SIGKILL:
        fix = "If nobody killed it, the machine ran out of memory. Resume the run."
        return Diagnosis(message=f"The {process} was killed.", fix=fix, log=log)
    cause = errors[-1][:1000] if errors else f"it exited with status {status} before the run was done."
    return Diagnosis(message=f"The {process} failed: {cause}", fix=f"Read {log}, mend the cause, then resume.", log=log)


def diagnose_episodes(count: int, example: Episode) -> Diagnosis:
    return Diagnosis(
        message=f"{count} episodes in a row failed. The last, {example.id}: {example.error}",
        fix="Open that episode to see the agent's output and the reward's errors. Mend the cause, then resume.",
    )

"""Watches over one process, and ends it with all its descendants when it exits or when a lifeline is cut.

It imports only the standard library, since it also runs in the user's interpreters.
As a script, `keeper.py COMMAND...` keeps that command, with standard input as the lifeline.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 5.0
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def adopt_orphans() -> None:
    if _prctl:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def _signal_group(leader: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def end_descendants() -> None:
    """Orphans are handed to this process, so one with no children left has no descendants."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in children():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(child, signal.SIGKILL)
                time.sleep(0.005)


def keep(
    work: Callable[[], int], lifeline: int, readers: dict[int, Callable[[bytes], None]], grace: float = 0.0
) -> int:
    """Runs `work` in a child and returns its exit status, negative for a signal.

    What arrives on each descriptor of `readers` is passed to its function. When the lifeline reaches its end,
    the child has `grace` seconds between SIGTERM and SIGKILL.
    """
    adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os._exit(work())
        finally:
            os._exit(1)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGTERM, lambda *_: None)
    watched, deadline = [lifeline, woken, *readers], None
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if deadline is not None and time.monotonic() >= deadline:
            os.kill(child, signal.SIGKILL)
        for ready in select.select(watched, [], [], None if deadline is None else 0.02)[0]:
            data = b""
            with contextlib.suppress(ConnectionError):
                data = os.read(ready, 1 << 16)
            if not data:
                watched.remove(ready)
            if ready in readers:
                readers[ready](data)
            elif deadline is None and (not data or (ready == woken and signal.SIGTERM in data)):
                deadline = time.monotonic() + grace
                _signal_group(child, signal.SIGTERM)
    _signal_group(child, signal.SIGKILL)
    end_descendants()
    for source, reader in readers.items():
        while select.select([source], [], [], 0)[0] and (data := os.read(source, 1 << 16)):
            reader(data)
    return os.waitstatus_to_exitcode(ended[1])


def become(argv: list[str]) -> int:
    """Replaces this process with a command. It returns only when the command cannot start."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        os.write(2, f"{argv[0]}: {error.strerror}\n".encode())
    return 127


def _command() -> int:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return become(sys.argv[1:])


if __name__ == "__main__":
    status = keep(_command, 0, {}, _GRACE_SECONDS)
    sys.exit(status if status >= 0 else 128 - status)

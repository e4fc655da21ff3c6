"""Runs a command, and kills it and all its descendants when it ends or when the lifeline closes.

    python -I -S guard.py LIFELINE_FD SCRATCH_FOLDER COMMAND...

The owner holds the lifeline's other end, which the kernel closes even after `kill -9`. The watcher is a process, not
a thread, because a thread cannot run while the command holds the interpreter lock. It starts for every sandboxed
program, so it imports little.
"""

# ruff: noqa: PTH
import os
import select
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    lifeline, scratch, command = int(sys.argv[1]), sys.argv[2], sys.argv[3:]
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        import ctypes

        # Orphans then become our children, even those that left the process group.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        child = os.posix_spawnp(
            command[0], command, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        code = 127
    else:
        close_inherited(keep={lifeline, woken, wake})
        code = os.waitstatus_to_exitcode(supervise(child, lifeline, woken))
    if scratch:
        remove(scratch)
    os._exit(code if code >= 0 else 128 - code)


def close_inherited(keep: set[int]) -> None:
    """Let go of the command's pipes, so that their other ends see it close them."""
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor > 2 and descriptor not in keep:
            os.closerange(descriptor, descriptor + 1)


def supervise(child: int, lifeline: int, woken: int) -> int:
    """Wait for the end, leave no descendant, and return the child's wait status."""
    status = None
    while status is None and lifeline not in select.select([lifeline, woken], [], [])[0]:
        if signal.SIGTERM in os.read(woken, 4096):
            break
        while status is None and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            status = ended[1] if ended[0] == child else None
    kill(-child)
    if status is None:
        kill(child)
        status = os.waitpid(child, 0)[1]
    while True:
        try:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for orphan in children():
                    kill(orphan)
                os.waitpid(-1, 0)
        except ChildProcessError:
            return status


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        if parent == os.getpid():
            found.append(int(name))
    return found


def kill(target: int) -> None:
    try:
        os.kill(target, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return


def remove(folder: str) -> None:
    try:
        os.rmdir(folder)
    except OSError:
        import subprocess

        # Unlike shutil, these cope with any depth and with folders that were made unreadable.
        subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
        subprocess.run(["rm", "-rf", folder], check=False)


if __name__ == "__main__":
    main()

"""The faults. Each is a function that injects it into a `Rig`, with the diagnosis that would be true of it."""

import contextlib
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import psutil

from tests.support.commands import marked_processes


@dataclass(frozen=True)
class Fault:
    inject: Callable
    """Returns whether it has found something to strike."""
    diagnosis: str | None = None
    """None for a fault that a run has to outlive."""
    fatal: bool = False
    """The run cannot outlive it."""
    state: str = "failed"


def role(process):
    line = " ".join(process.cmdline())
    if "agent_host.py" in line:
        forks = sum("agent_host.py" in " ".join(parent.cmdline()) for parent in process.parents())
        return ["agents' host", "agent's keeper", "agent"][forks]
    marks = {"guard.py": "scorer's guard", "runner.py": "scorer", "workbench.supervisor": "supervisor"}
    marks |= {"read _;": "janitor", "service.py": "service", "swift.cli": "trainer", "sleep 600": "stray"}
    found = next((name for mark, name in marks.items() if mark in line), None)
    return f"{found}'s keeper" if "keeper.py" in line else found


def _kill(victim, rig):
    candidates = marked_processes(rig.folder)
    rig.dice.shuffle(candidates)
    for process in candidates:
        with contextlib.suppress(psutil.Error):
            if role(process) == victim:
                process.kill()
                return True
    return False


def _request(name, rig):
    (rig.requests / name).touch()
    return True


def _answer(fault, most, rig):
    rig.endpoint_faults += [fault] * rig.dice.randint(1, most)
    return True


def _go_down(rig):
    rig.endpoint_faults += [500] * 100_000
    rig.mend.callback(rig.endpoint_faults.clear)
    return True


def _fill_the_disk(rig):
    filler = rig.disk / "filler"
    with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    rig.mend.callback(filler.unlink)
    return True


def _take_the_port(rig):
    rig.mend.enter_context(socket.create_server(("127.0.0.1", rig.port)))
    return True


def _set_the_clock(rig):
    with rig.clock.open("r+b") as file:
        file.write(struct.pack("q", rig.dice.choice([-1, 1]) * rig.dice.choice([200, 3600, 86400 * 400])))
    return True


def _killed(victim, *outcome, **options):
    return {f"kill {victim}": Fault(partial(_kill, victim), *outcome, **options)}


ANYWHERE = {
    **_killed("supervisor", "supervisor is gone", fatal=True, state="lost"),
    **_killed("service", "services.tools: it was killed", fatal=True),
    **_killed("service's keeper", "services.tools: it was killed", fatal=True),
    # Only while they are being started for the first time do these end a run.
    **_killed("agents' host", "process that starts agents was killed"),
    **_killed("scorer", "was killed by SIGKILL"),
    **_killed("scorer's guard", "was killed by SIGKILL"),
    **_killed("agent's keeper"),
    **_killed("agent"),
    **_killed("janitor"),
    "full disk": Fault(_fill_the_disk, "No space left on device", fatal=True),
    "clock jumps": Fault(_set_the_clock),
    "port in use": Fault(_take_the_port, "services.tools: something already listens", fatal=True),
    **{name: Fault(partial(_request, name)) for name in ("agent floods", "agent floods for ever")},
    **{
        name: Fault(partial(_request, name)) for name in ("agent leaves children", "scorer hangs", "scorer eats memory")
    },
}
OF_AN_ENDPOINT = {
    **{f"endpoint answers {status}": Fault(partial(_answer, status, 12)) for status in (429, 500)},
    **{
        f"endpoint {name}": Fault(partial(_answer, name, 2))
        for name in ("hangs", "stops in mid-reply", "hangs in mid-reply", "answers nonsense", "never stops")
    },
    "endpoint goes down": Fault(_go_down, "HTTP 500"),
}
OF_A_TRAINER = {
    **_killed("trainer", "trainer was killed", fatal=True),
    **_killed("trainer's keeper", "trainer was killed", fatal=True),
}

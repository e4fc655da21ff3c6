"""Real workers, and runs that they can join."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.commands import lwb, wait_until
from workbench.runs.locate import open_run
from workbench.runs.records import ACTIVE_STATES
from workbench.training.launch import free_ports

TOKEN = "a-token-for-the-tests"


def address(host="127.0.0.1"):
    return f"{host}:{free_ports(1)[0]}"


@contextlib.contextmanager
def process(argv, env=None, cwd=None):
    """`said()` gives its output so far. It is killed on leaving."""
    with tempfile.NamedTemporaryFile() as log:
        started = subprocess.Popen(
            list(map(str, argv)),
            stdout=log,
            stderr=log,
            stdin=subprocess.DEVNULL,
            env=os.environ | (env or {}),
            cwd=cwd,
        )
        started.said = lambda: Path(log.name).read_text()
        try:
            yield started
        finally:
            started.kill()
            started.wait()
            print(started.said()[-5000:])


def worker(listen, name, *options, env=None, prefix=()):
    argv = [*prefix, sys.executable, "-P", "-m", "workbench", "worker", listen, "--name", name, *options]
    return process(argv, {"LWB_TOKEN": TOKEN, "WORKER": name} | (env or {}), cwd="/")


def status(folder):
    return open_run(str(folder)).status()


def notices(folder):
    return [event.message for event in open_run(str(folder)).events() if event.kind == "notice"]


def ended(folder, seconds=300):
    wait_until(lambda: status(folder).state not in ACTIVE_STATES, seconds)
    return status(folder)


@contextlib.contextmanager
def running(command, config, *options, env=None):
    """Gives the folder of a run that goes on by itself, and is stopped on leaving."""
    folder = config.parent.parent / "run"
    lwb(command, config, "--output", folder, "--detach", *options, env={"LWB_TOKEN": TOKEN} | (env or {}))
    try:
        yield folder
    finally:
        lwb("stop", folder, "--now")
        for log in sorted(folder.glob("logs/*")):
            print(log.name, log.read_text()[-3000:])

"""A long-running child of the supervisor, such as the trainer, under a keeper."""

import asyncio
import contextlib
import os
import secrets
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

KEEPER = Path(__file__).with_name("keeper.py")
_MARK = "WORKBENCH_KEEPER"


@dataclass(frozen=True)
class Command:
    name: str
    """What its log is called."""
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the supervisor's environment."""


def _end_marked(mark: str) -> None:
    """What a killed keeper has left is known by the variable that it inherited."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(_MARK) == mark:
                process.kill()


@contextlib.asynccontextmanager
async def kept(command: Command, log: Path, cwd: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    """On leaving, the command and everything that it started are gone."""
    mark = secrets.token_hex(8)
    with log.open("ab") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", str(KEEPER), *command.argv),
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=os.environ | command.env | {_MARK: mark},
            cwd=cwd,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        if await process.wait() < 0:
            _end_marked(mark)

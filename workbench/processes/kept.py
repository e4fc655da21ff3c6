"""A long-running child of the supervisor, such as the trainer, under a keeper."""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

KEEPER = Path(__file__).with_name("keeper.py")


@dataclass(frozen=True)
class Command:
    name: str
    """What its log is called."""
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the supervisor's environment."""


@contextlib.asynccontextmanager
async def kept(command: Command, log: Path, cwd: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    """On leaving, the command and everything that it started are gone."""
    with log.open("ab") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", str(KEEPER), *command.argv),
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=os.environ | command.env,
            cwd=cwd,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        await process.wait()

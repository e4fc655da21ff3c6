"""Runs a piece of work for as long as the trainer's processes live."""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import replace
from pathlib import Path
from typing import Any

import aiohttp

from workbench.health.diagnosis import diagnose_exit
from workbench.processes.kept import kept
from workbench.runs import layout
from workbench.supervisor.failure import RunFailedError
from workbench.supervisor.link import Link
from workbench.training.launch import Launch

_SERVER_START_SECONDS = 3600
_WIND_DOWN_SECONDS = 30


async def _healthy(url: str) -> None:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as client:
        while True:
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with client.get(url) as answer:
                    if answer.ok:
                        return
            await asyncio.sleep(0.5)


class _Children:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.exits: dict[asyncio.Task[int], tuple[str, int]] = {}

    def watch(self, name: str, process: asyncio.subprocess.Process, log_start: int) -> None:
        self.exits[asyncio.create_task(process.wait())] = name, log_start

    async def alongside(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        try:
            await asyncio.wait([task, *self.exits], return_when=asyncio.FIRST_COMPLETED)
            # A trainer that has said its last word may be gone a moment before the work has heard it.
            if not any(exit.result() for exit in self.exits if exit.done()):
                await asyncio.wait([task], timeout=5)
            if task.done():
                return task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])
        ended = next(exit for exit in self.exits if exit.done())
        name, log_start = self.exits[ended]
        raise RunFailedError(diagnose_exit(self._folder, name, ended.result(), log_start))


async def with_children(launch: Launch, link: Link, folder: Path, work: Coroutine[Any, Any, None]) -> None:
    """Raises RunFailedError if a process ends before the work does. Afterwards, all of them are gone."""
    children = _Children(folder)
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(work.close)
        await stack.enter_async_context(link.serving())
        for command in launch.commands:
            if children.exits and launch.health_url:
                await children.alongside(asyncio.wait_for(_healthy(launch.health_url), _SERVER_START_SECONDS))
            log = folder / layout.log(command.name)
            log_start = log.stat().st_size if log.exists() else 0
            linked = replace(command, env=command.env | {"WORKBENCH_SUPERVISOR": link.url})
            children.watch(command.name, await stack.enter_async_context(kept(linked, log, folder)), log_start)
        await children.alongside(work)
        await asyncio.wait(list(children.exits)[-1:], timeout=_WIND_DOWN_SECONDS)

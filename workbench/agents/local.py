"""Runs agents as processes on this machine."""

import asyncio
import contextlib
import json
import os
import signal
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from workbench.agents.kind import Assignment, Site
from workbench.errors import WorkbenchError

_HOST = Path(__file__).parents[1] / "processes" / "agent_host.py"
_PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_")


class HostError(WorkbenchError):
    """The machinery around an agent failed, which says nothing about the policy."""


@dataclass(frozen=True)
class Ended:
    status: int
    result: str
    output: str

    @property
    def crash(self) -> str | None:
        if self.status == 0:
            return None
        if self.status < 0:
            return f"The agent was killed: {signal.strsignal(-self.status)}."
        last_line = self.output.strip().rpartition("\n")[2][:500]
        return f"The agent exited with status {self.status}" + (f": {last_line}" if last_line else ".")


def _episode_environment(assignment: Assignment) -> dict[str, str]:
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    return {
        "OPENAI_BASE_URL": f"{assignment.url}/v1",
        "OPENAI_API_BASE": f"{assignment.url}/v1",
        "OPENAI_API_KEY": "workbench",
        "ANTHROPIC_BASE_URL": assignment.url,
        "ANTHROPIC_API_KEY": "workbench",
        "NO_PROXY": direct,
        "no_proxy": direct,
        "PWD": str(assignment.workspace),
    }


class LocalHost:
    def __init__(self, site: Site, entry: tuple[str, ...]) -> None:
        self._site = site
        self._entry = entry
        self._process: asyncio.subprocess.Process | None = None
        self._address = ""
        self._starting = asyncio.Lock()

    async def start(self) -> None:
        """Starts the host, or starts it again if it has died."""
        async with self._starting:
            if self._process and self._process.returncode is None:
                return
            self._address = str(Path(tempfile.mkdtemp(dir=self._site.scratch)) / "host")
            environment = {name: value for name, value in os.environ.items() if not name.startswith(_PROVIDER_PREFIXES)}
            try:
                self._process = await asyncio.create_subprocess_exec(
                    *(self._site.python, str(_HOST), self._address, *self._entry),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    env=environment | {"PYTHONUNBUFFERED": "1"},
                    cwd=self._site.project,
                    start_new_session=True,
                )
            except OSError as error:
                raise HostError(f"agent.python: {self._site.python}: {error.strerror}.") from None
            assert self._process.stdout
            while (line := await self._process.stdout.readline()) != b"ready\n":
                if not line:
                    raise HostError("The agent's imports could not be loaded. The supervisor's log has the cause.")

    async def run(self, assignment: Assignment, argv: list[str] | None = None) -> Ended:
        await self.start()
        request = {
            "task": assignment.task.for_agent(),
            "workspace": str(assignment.workspace),
            "env": _episode_environment(assignment),
            "argv": argv,
        }
        try:
            reader, writer = await asyncio.open_unix_connection(self._address)
        except OSError as error:
            raise HostError(f"The process that starts agents does not answer: {error}") from None

        async def cut_off() -> None:
            await assignment.session.over.wait()
            writer.write_eof()

        cutting = asyncio.create_task(cut_off())
        try:
            writer.write(json.dumps(request).encode() + b"\n")
            return Ended(**json.loads(await reader.read()))
        except (OSError, json.JSONDecodeError):
            raise HostError("The process that watched over the agent was killed.") from None
        finally:
            cutting.cancel()
            writer.close()

    async def close(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            try:
                await asyncio.wait_for(self._process.wait(), 5)
            except TimeoutError:
                self._process.kill()


@contextlib.asynccontextmanager
async def local_host(site: Site, *entry: str) -> AsyncIterator[LocalHost]:
    """`entry` is a Python agent's file and function; without it, the host runs commands."""
    host = LocalHost(site, entry)
    try:
        await host.start()
        yield host
    finally:
        await host.close()

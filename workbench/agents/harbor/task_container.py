"""One container of a Harbor task, from its start to the verdict of its tests."""

import asyncio
import contextlib
import io
import json
import os
import re
import secrets
import tarfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from workbench.agents.harbor.engine import Engine, TaskImage
from workbench.agents.harbor.host_python import HostPython
from workbench.agents.harbor.rewards import ScriptResult, verdict
from workbench.agents.kind import HostError
from workbench.agents.places.container import LABEL, mount_option
from workbench.agents.places.enclosure import SCRIPTS, SCRIPTS_MOUNT, Mount
from workbench.agents.places.place import Placement
from workbench.base.log import logged
from workbench.runs.records import Played
from workbench.tasks.formats.harbor import HarborPhase, HarborTask

_HELPER = f"{SCRIPTS}/harbor_inside.py"
_DEFAULT_SECONDS = 600
# It acts when its input closes, and so also after a supervisor that was killed.
_REMOVER = 'read _; "$0" rm --force --volumes "$1-tests"; "$0" rm --force --volumes "$1"; "$0" rmi "localhost/$1"'


def _archive(folder: Path) -> bytes:
    def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", mode=member.mode | 0o555)

    with io.BytesIO() as data:
        with tarfile.open(fileobj=data, mode="w", dereference=True) as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name, filter=as_root)
        return data.getvalue()


def variables(stated: Mapping[str, str], placement: Placement) -> dict[str, str]:
    """A task asks for one of the user's as ${NAME} or ${NAME:-DEFAULT}, and gets it only by `pass_env`."""
    found = {}
    for name, value in stated.items():
        asked = re.fullmatch(r"\$\{([^}:]+)(?::-(.*))?\}", value)
        given = os.environ.get(asked[1]) if asked and asked[1] in placement.pass_env else None
        if asked and given is None and asked[2] is None:
            raise HostError(f"The task needs the variable {asked[1]}. Set it, and name it in agent.pass_env.")
        found[name] = given or (asked[2] or "" if asked else value)
    return found


@dataclass
class TaskContainer:
    engine: Engine
    python: HostPython
    placement: Placement
    task: HarborTask
    image: TaskImage
    name: str = field(default_factory=lambda: f"{LABEL}-{secrets.token_hex(8)}")
    before: list[str] = field(default_factory=list)
    """The processes that the image starts by itself."""

    @property
    def workdir(self) -> str:
        return self.task.config.environment.workdir or self.image.workdir

    def user(self, phase: HarborPhase) -> str:
        return self.image.user if phase.user is None else str(phase.user)

    def python_exec(self, user: str, container: str | None = None) -> list[str]:
        """The engine's words up to a script, which the interpreter of this machine runs."""
        words = ["exec", "--interactive", "--workdir", self.workdir, f"--env=PYTHONHOME={self.python.home}"]
        return [*words, *(["--user", user] if user else []), container or self.name, *self.python.command]

    def _run_words(self, name: str) -> list[str]:
        words = ["run", "--detach", "--name", name, "--label", LABEL, "--stop-signal=SIGKILL"]
        environment = self.task.config.environment
        words += [f"--cpus={environment.cpus:g}"] if environment.cpus else []
        words += [f"--memory={environment.megabytes}m"] if environment.megabytes else []
        return [*words, "--workdir", self.workdir]

    async def _call(self, *words: str, stdin: bytes = b"", seconds: float = _DEFAULT_SECONDS) -> str:
        return await self.engine.call(f"The container of {self.task.folder.name}", *words, stdin=stdin, seconds=seconds)

    async def _await_health(self) -> None:
        check = self.task.config.environment.healthcheck
        began, failures = time.monotonic(), 0
        while check:
            try:
                await self._call("exec", self.name, "bash", "-c", check.command, seconds=check.timeout_sec)
                return
            except HostError as error:
                failures += time.monotonic() - began >= check.start_period_sec
                if failures >= check.retries:
                    raise HostError(f"The health check failed. {error}") from None
            await asyncio.sleep(check.interval_sec)

    @contextlib.asynccontextmanager
    async def running(self, mounts: Sequence[Mount] = ()) -> AsyncIterator[None]:
        environment, quiet = self.task.config.environment, asyncio.subprocess.DEVNULL
        words = self._run_words(self.name)
        words += [f"--env={name}={value}" for name, value in variables(environment.env, self.placement).items()]
        words += ["--network=none"] if environment.network != "public" and not self.placement.network else []
        words += map(mount_option, dict.fromkeys([SCRIPTS_MOUNT, *self.python.mounts, *mounts]))
        remover = await asyncio.create_subprocess_exec(
            *("sh", "-c", _REMOVER, self.engine.program, self.name),
            stdin=asyncio.subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )
        assert remover.stdin
        # An engine that is interrupted may still make the container, after the remover has looked for it.
        keep_alive = ("sh", "-c", "exec sleep infinity")
        start = asyncio.create_task(
            self._call(*words, *self.placement.container_args, "--", self.image.name, *keep_alive)
        )
        try:
            await asyncio.shield(start)
            files = self.task.folder / "environment"
            if environment.docker_image and files.is_dir() and not (files / "Dockerfile").exists():
                await self._call("cp", f"{files}/.", f"{self.name}:{self.workdir}")
            await self._await_health()
            self.before = json.loads(await self._call(*self.python_exec("0"), _HELPER, "prepare"))
            yield
        finally:
            await asyncio.gather(start, return_exceptions=True)
            remover.stdin.close()
            await remover.wait()

    async def _script(
        self, script: str, phase: HarborPhase, before: list[str] | None = None, container: str | None = None
    ) -> ScriptResult:
        seconds = phase.timeout_sec or _DEFAULT_SECONDS
        order: dict[str, object] = {
            "script": f"/{script}",
            "user": self.user(phase),
            "seconds": seconds,
            "before": before,
        }
        order["env"] = variables(phase.env, self.placement)
        files = await asyncio.to_thread(_archive, (self.task.folder / script).parent)
        words = [*self.python_exec("0", container), _HELPER, "run", json.dumps(order)]
        return msgspec.json.decode(await self._call(*words, stdin=files, seconds=seconds + 120), type=ScriptResult)

    async def solve(self) -> ScriptResult:
        """Runs the task's reference solution."""
        config = self.task.config
        env = {"DEBIAN_FRONTEND": "noninteractive"} | config.solution.env
        return await self._script("solution/solve.sh", msgspec.structs.replace(config.agent, env=env))

    async def _commit(self, image: str) -> None:
        """Podman copies a container as it runs, so a file that changes meanwhile would break or falsify the copy."""
        is_paused = False
        # An engine cannot pause without cgroups, and a copy of the running container is then the best that there is.
        with logged(HostError):
            await self._call("pause", self.name)
            is_paused = True
        try:
            await self._call("commit", self.name, image)
        finally:
            if is_paused:
                await self._call("unpause", self.name)

    async def verify(self) -> Played:
        """The tests come in only now, and whatever the agent left in /tests and /logs/verifier goes."""
        script, phase = "tests/test.sh", self.task.config.verifier
        result = await self._script(script, phase, self.before)
        if result.has_company:
            # A task may ask for a server, so the agent's processes stay. The tests run in a copy of the container,
            # which reaches them over the network, and in which they cannot write a reward.
            copy, image = f"{self.name}-tests", f"localhost/{self.name}"
            await self._commit(image)
            shared = ["--volumes-from", self.name, f"--network=container:{self.name}", "--entrypoint", "sleep"]
            await self._call(*self._run_words(copy), *shared, "--", image, "infinity")
            result = await self._script(script, phase, container=copy)
        return await asyncio.to_thread(verdict, self.task, result)

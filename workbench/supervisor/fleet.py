"""The workers of a run: who is there, and which of them score. Without `cluster`, there are none."""

import asyncio
import contextlib
import ipaddress
import itertools
import os
import secrets
from collections.abc import AsyncIterator, Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
from aiohttp import web

from rewards import ComponentResult, Reward, Submission, Verdict
from workbench.cluster import archives, ray, wire
from workbench.cluster.hub import Hub
from workbench.cluster.member import Member
from workbench.cluster.peer import FarError, GoneError, Handlers, Peer
from workbench.cluster.settings import TOKEN, host_and_port, token_in
from workbench.config.project import Project
from workbench.errors import InputError
from workbench.processes.kept import Command, kept
from workbench.remote.parcel import pack_for_workers
from workbench.runs import layout
from workbench.runs.records import Diagnosis, Node
from workbench.runs.writer import RunWriter
from workbench.supervisor.failure import RunFailedError
from workbench.supervisor.seats import Seats

# These run programs. The others are quicker than the journey, or have keys and rate limits that belong in one place.
_WORTH_SENDING = ("code", "python", "command")
_MOST_LOST_SHOWN = 8


class Fleet:
    hub: Hub
    _terms: wire.Terms

    def __init__(self, project: Project, name: str, writer: RunWriter, reward: Reward, scratch: Path) -> None:
        self.seats = Seats()
        self.members: list[Member] = []
        self._project, self._name, self._writer, self._reward, self._scratch = project, name, writer, reward, scratch
        self._cluster = project.config.cluster
        self._lost: dict[str, Node] = {}
        self._scorers: list[Member] = []
        self._driver: asyncio.subprocess.Process | None = None
        self._ending = False
        components = project.config.reward.components
        # A scorer may be calling one of the run's services, which only this machine is sure to reach.
        self._scored = (
            [] if project.config.services else [n for n in components if components[n].scorer in _WORTH_SENDING]
        )

    def _note(self, message: str) -> None:
        with contextlib.suppress(OSError):
            self._writer.event("notice", message)

    @staticmethod
    def _node(member: Member) -> Node:
        state: Literal["leaving", "ready"] = "leaving" if member.leaving else "ready"
        return Node(member.name or "", state, member.offer.trains, member.slots, member.busy, member.done, member.usage)

    def nodes(self) -> list[Node]:
        return [*map(self._node, self.members), *self._lost.values()]

    async def _join(self, member: Member, offer: Any, versions: dict[str, str] | None) -> str:
        member.offer = msgspec.convert(offer, wire.Offer)
        wish, taken = member.offer.name[:40], {each.name for each in self.members}
        names = (wish if number == 1 else f"{wish}-{number}" for number in itertools.count(1))
        name = member.name = next(name for name in names if name not in taken)
        self._lost.pop(name, None)
        self.members.append(member)
        self.seats.offer(member, member.offer.slots or 0)
        self._note(f"The worker {name} has joined, with {member.slots} slots.")
        if versions == {component: self._reward.component_versions[component] for component in self._scored}:
            self._scorers.append(member)
        elif versions:
            self._note(f"The worker {name} has other reward code than this run, so it will not score.")
        return name

    async def _leave(self, member: Member) -> None:
        member.leaving = True
        self.seats.offer(member, 0)
        while member.busy or member.scoring:
            await asyncio.sleep(0.1)
        self._note(f"The worker {member.name} has left.")
        await self._dismiss(member, "Its episodes are done.")

    async def _dismiss(self, member: Member, why: str) -> None:
        with contextlib.suppress(GoneError, TimeoutError):
            await asyncio.wait_for(member.peer.ask("dismiss", why=why), 2)

    async def _unfit(self, name: str, cause: str) -> None:
        self._note(f"The worker {name[:40]} cannot join: {cause[:1000]}")

    async def _tell_terms(self) -> wire.Terms:
        return self._terms

    def _drop(self, member: Member) -> None:
        self.seats.offer(member, 0)
        self._scorers = [each for each in self._scorers if each is not member]
        if member not in self.members:
            return
        self.members.remove(member)
        if not self._ending and (member.busy or not member.leaving):
            again = f" Its {member.busy} episodes in flight will be run again." if member.busy else ""
            self._note(f"The worker {member.name} was lost.{again}")
            self._lost[member.name or ""] = Node(member.name or "", "lost", member.offer.trains, done=member.done)
            self._lost = dict(list(self._lost.items())[-_MOST_LOST_SHOWN:])

    async def _visit(self, socket: web.WebSocketResponse, address: str) -> None:
        member = Member(self.hub, self._scratch, address)
        own: Handlers = {"join": partial(self._join, member), "leave": partial(self._leave, member)}
        own |= {"terms": self._tell_terms, "unfit": self._unfit}
        member.peer = Peer(socket, member.handlers | own, self._cluster.lease_seconds)
        member.peer.on_gone = partial(self._drop, member)
        await member.peer.attend()

    async def _offer_project(self, stack: contextlib.AsyncExitStack) -> None:
        project, archive = self._project, self._scratch / "project.tar"
        parcel = await asyncio.to_thread(pack_for_workers, project)
        await asyncio.to_thread(archives.pack_files, parcel.files, parcel.root, archive)
        self._terms = wire.Terms(
            run=self._name,
            config=project.config.model_dump(mode="json", by_alias=True),
            project=stack.enter_context(self.hub.ticket("GET", archive)),
            folder=str(project.folder.relative_to(parcel.root)),
            python=project.agent_python if project.config.agent.python else None,
            scored=self._scored,
        )

    async def _start_ray(self, url: str, token: str, nodes: int, stack: contextlib.AsyncExitStack) -> None:
        argv = ray.driver(self._project.config, url=url, nodes=nodes)
        command = Command(
            "ray", argv, {TOKEN: token, "PYTHONUNBUFFERED": "1", "RAY_DEDUP_LOGS": "0", "RAY_COLOR_PREFIX": "0"}
        )
        folder = self._writer.folder
        self._driver = await stack.enter_async_context(kept(command, folder / layout.log("ray"), folder))

    @contextlib.asynccontextmanager
    async def serving(self, training_nodes: int) -> AsyncIterator["Fleet"]:
        cluster, config = self._cluster, self._project.config
        if not cluster.is_open:
            yield self
            return
        token = token_in(TOKEN, "a token for the workers") if cluster.listen else secrets.token_urlsafe(24)
        # Neither a trainer nor a user's scorer has any use for it.
        os.environ.pop(TOKEN, None)
        self.hub = Hub(token, self._visit)
        host, port = host_and_port(cluster.listen) if cluster.listen else (ray.own_address(config), 0)
        async with contextlib.AsyncExitStack() as stack:
            await self._offer_project(stack)
            try:
                url = await stack.enter_async_context(self.hub.serving(host, port))
            except OSError as error:
                raise InputError(f"cluster.listen: {cluster.listen}: {error.strerror}. Choose another.") from None
            self._note(f"Workers can join at {url}.")
            if cluster.ray:
                with contextlib.suppress(ValueError):
                    if ipaddress.ip_address(host).is_unspecified:
                        url = f"http://{ray.own_address(config)}:{port}"
                await self._start_ray(url, token, training_nodes, stack)
            try:
                yield self
            finally:
                self._ending = True
                await asyncio.gather(*(self._dismiss(member, "The run has ended.") for member in self.members))

    async def alongside(self, work: Coroutine[Any, Any, None]) -> None:
        """Raises RunFailedError if Ray's job ends first, for then no worker will ever come."""
        if self._driver is None:
            return await work
        tasks = [asyncio.create_task(work), asyncio.create_task(self._driver.wait())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if tasks[0].done():
                tasks[0].result()
                return None
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        log = layout.log("ray")
        last = (self._writer.folder / log).read_text(errors="replace").strip().rpartition("\n")[2][:600]
        raise RunFailedError(Diagnosis(message=f"Ray's job ended: {last}", fix="Mend that, then resume.", log=log))

    async def _scored_elsewhere(self, submissions: Sequence[Submission]) -> list[dict[str, ComponentResult]]:
        if submissions and (able := [member for member in self._scorers if not member.leaving]):
            with contextlib.suppress(GoneError, FarError, OSError):
                # Moved to the back, so that idle workers take turns.
                self._scorers.remove(member := min(able, key=lambda each: each.scoring))
                self._scorers.append(member)
                return await member.score(submissions)
        return [{} for _ in submissions]

    async def score_group(
        self, submissions: Sequence[Submission], given: dict[str, list[ComponentResult]]
    ) -> list[Verdict]:
        """What is neither given nor scored by a worker is scored here."""
        results = await self._scored_elsewhere(submissions)
        results = [each | {name: column[row] for name, column in given.items()} for row, each in enumerate(results)]
        rest = [name for name in self._reward.config.components if not results or name not in results[0]]
        return await self._reward.score_group(submissions, only=rest, recorded=results)

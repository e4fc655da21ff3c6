"""Runs groups of episodes against a policy and scores them. Training and evaluation both go through here."""

import asyncio
import itertools
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rewards import Reward
from workbench.agents.kind import Assignment, HostError, Outcome, Runner
from workbench.config.schema import Config
from workbench.errors import InputError
from workbench.gateway.calls import Policy, Sampling
from workbench.gateway.server import Gateway
from workbench.gateway.session import Limits, Session
from workbench.images import ImageError
from workbench.runs.images import ImageStore
from workbench.runs.records import Batch, Episode, LiveEpisode, Status, TokenSequence
from workbench.supervisor.episode import Attempt
from workbench.supervisor.workspaces import Workspaces
from workbench.tasks.task import Task


@dataclass(frozen=True)
class Group:
    number: int
    """Its place in the batch, from 1."""
    episodes: list[Episode]
    sequences: list[list[TokenSequence]]
    scoring_seconds: float = 0.0

    @property
    def has_spread(self) -> bool:
        return len({episode.reward for episode in self.episodes} - {None}) > 1


@dataclass(frozen=True)
class Order:
    """What to run."""

    batch: Batch
    policy: Policy
    version: int | None
    samples: int
    temperature: float


class Rollouts:
    def __init__(
        self,
        config: Config,
        gateway: Gateway,
        runner: Runner,
        reward: Reward,
        workspaces: Workspaces,
        status: Status,
        images: ImageStore,
    ) -> None:
        self._config = config
        self._gateway = gateway
        self._runner = runner
        self._reward = reward
        self._workspaces = workspaces
        self._status = status
        self._images = images
        self._slots = asyncio.Semaphore(config.agent.concurrency)
        self._in_flight: dict[str, Attempt] = {}
        self._serial = itertools.count()

    def live(self) -> list[LiveEpisode]:
        return [attempt.live() for attempt in self._in_flight.values()]

    def agents_at_work(self) -> bool:
        """Whether any agent may be about to make a call."""
        return any(not attempt.record.end and not attempt.session.waiting for attempt in self._in_flight.values())

    def _begin(self, order: Order, task: Task, number: int, sample: int) -> Attempt:
        batch, training, agent = order.batch, self._config.training, self._config.agent
        group = f"{batch.phase}-{batch.step}-{number}"
        # Evaluations of one task share their random numbers, which steadies the paired comparison.
        source = f"{training.seed} {group if batch.phase == 'train' else task.id} {sample}"
        seed = zlib.crc32(source.encode(errors="replace"))
        sampling = Sampling(training.max_tokens, order.temperature, training.top_p, seed, next(self._serial))
        record = Episode(
            id=f"{group}-{sample}",
            phase=batch.phase,
            step=batch.step,
            attempt=batch.attempt,
            group=group,
            task_id=task.id,
            status="unscored",
            reward=None,
            policy_version=order.version,
            reward_version=self._reward.version,
            started=round(time.time(), 3),
            reference=task.reference,
            fields=task.fields,
        )
        limits = Limits(agent.max_turns, agent.max_tokens, agent.timeout, agent.side_models)
        session = Session(order.policy, sampling, limits, self._images)
        return Attempt(record, task, session, self._workspaces.create())

    async def _play(self, order: Order, task: Task, number: int, sample: int) -> Attempt:
        async with self._slots:
            attempt = self._begin(order, task, number, sample)
            self._in_flight[attempt.record.id] = attempt
            session = attempt.session
            try:
                with self._gateway.admit(session) as url:
                    outcome = await self._runner(Assignment(task, session, url, attempt.workspace))
            except HostError as error:
                outcome, session.end, session.error = Outcome(), "error", str(error)
            finally:
                session.close()
        attempt.conclude(outcome)
        self._status.episodes_done += 1
        return attempt

    async def _group(self, order: Order, task: Task, number: int) -> Group:
        if task.images:
            try:
                task = replace(task, messages=await asyncio.to_thread(self._images.stored, task.messages))
            except ImageError as error:
                raise InputError(f"Task {task.id}: an image {error}") from None
        attempts = await asyncio.gather(*(self._play(order, task, number, n + 1) for n in range(order.samples)))
        scorable = [attempt for attempt in attempts if attempt.scorable]
        began = time.monotonic()
        verdicts = await self._reward.score_group([attempt.submission() for attempt in scorable])
        scoring_seconds = time.monotonic() - began
        for attempt, verdict in zip(scorable, verdicts, strict=True):
            attempt.judge(verdict)
        for attempt in attempts:
            if not self._workspaces.discard_if_empty(attempt.workspace):
                attempt.record.workspace = await asyncio.to_thread(
                    self._workspaces.retire, attempt.workspace, order.batch.name, attempt.record.id
                )
            del self._in_flight[attempt.record.id]
        return Group(
            number,
            [attempt.record for attempt in attempts],
            [attempt.session.transcript.sequences for attempt in attempts],
            scoring_seconds,
        )

    async def run(self, order: Order, tasks: Sequence[Task], on_group: Callable[[Group], None], first: int = 1) -> None:
        """Calls `on_group` as each task's group is scored. Groups are numbered from `first`."""
        self._status.episodes_total += len(tasks) * order.samples
        numbered = enumerate(tasks, first)

        async def work() -> None:
            for number, task in numbered:
                on_group(await self._group(order, task, number))

        # As many groups as slots, so that the slots stay full even when every group waits for a single straggler.
        workers = [asyncio.create_task(work()) for _ in range(min(len(tasks), self._config.agent.concurrency + 1))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            self._in_flight.clear()

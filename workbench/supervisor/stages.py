"""Starts a run's services, scorers and agents in order, and then evaluates or trains."""

import asyncio
import contextlib
import hashlib
import importlib.metadata
import itertools
import os
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from workbench.base.concurrency import abandonable
from workbench.base.scratch import scratch_folder
from workbench.config.keys import key_names
from workbench.config.loading import project_of
from workbench.config.project import Project
from workbench.config.runners import project_runner
from workbench.config.services import running_services
from workbench.evolve.hooks import hooks
from workbench.gateway.server import Gateway
from workbench.runs import layout
from workbench.runs.folder import RunFolder
from workbench.runs.images import ImageStore
from workbench.runs.masking import Mask
from workbench.runs.records import Activity, Status
from workbench.runs.writer import RunWriter
from workbench.scheduling.slurm import LISTEN, on_its_nodes
from workbench.supervisor.alert_monitor import AlertMonitor
from workbench.supervisor.behaviour_watch import BehaviourWatch
from workbench.supervisor.code_copy import RunningCode
from workbench.supervisor.context import RunContext
from workbench.supervisor.cost_meter import CostMeter
from workbench.supervisor.evaluation import run_evaluation
from workbench.supervisor.fleet import Fleet
from workbench.supervisor.rollouts import Rollouts
from workbench.supervisor.scheduler import LocalWorker
from workbench.supervisor.scoring import Rewards, reward_notes, running_rewards
from workbench.supervisor.tracking import Tracking
from workbench.supervisor.trainers import Trainers
from workbench.supervisor.training import TrainingRun
from workbench.supervisor.watchdog import Watchdog
from workbench.supervisor.workspaces import Workspaces
from workbench.tasks.files import SPLITS
from workbench.training.installation import package_versions


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _task_hashes(project: Project) -> dict[str, str]:
    """By split, with a mixture's source before it. Those of a split's several files are joined by spaces."""
    hashes = {}
    for (name, source), split in itertools.product(project.sources.items(), SPLITS):
        if paths := list(filter(Path.is_file, map(project.path, source.config.tasks.names(split)))):
            hashes[f"{name}/{split}" if name else split] = " ".join(map(_digest, paths))
    return hashes


def _changes(earlier: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    """What a resumed run finds changed outside its config."""
    if earlier.get("reward_version") != now["reward_version"]:
        yield "The reward's settings or code have changed since the last attempt."
    for split, digest in now["task_hashes"].items():
        if earlier.get("task_hashes", {}).get(split, digest) != digest:
            yield f"The {split} tasks have changed since the last attempt."
    for package, version in now["versions"].items():
        if (old := earlier.get("versions", {}).get(package, version)) != version:
            yield f"Changed {package}: {old} → {version}"


class Stages:
    """Each public attribute is None until the run has started that part."""

    def __init__(self, run: RunFolder, writer: RunWriter, status: Status, tracking: Tracking) -> None:
        self._run, self._writer, self._status, self._tracking = run, writer, status, tracking
        self.project: Project | None = None
        self.code: RunningCode | None = None
        self.monitor: AlertMonitor | None = None
        self.rollouts: Rollouts | None = None
        self.training: TrainingRun | None = None
        self.meter: CostMeter | None = None

    def _announce(self, project: Project, rewards: Rewards) -> None:
        versions = {"lightning-workbench": importlib.metadata.version("lightning-workbench")}
        evaluation = self._run.info.evaluation
        if evaluation is None or evaluation.endpoint is None:
            versions |= package_versions(project.training_python)
        version = " ".join(dict.fromkeys(reward.version for reward in rewards.values()))
        facts = {"versions": versions, "reward_version": version, "task_hashes": _task_hashes(project)}
        earlier = next((event.details for event in reversed(self._run.events()) if event.kind == "started"), None)
        self._writer.event("started", "Started." if self._writer.attempt == 1 else "Resumed.", None, **facts)
        for change in _changes(earlier, facts) if earlier else ():
            self._writer.event("notice", change)

    def _starting(self, service: str) -> None:
        self._status.activity = Activity(f"starting {service}")

    async def run(self, watch: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """`watch` runs alongside, for as long as the run has its copy of the user's code."""
        project, folder = on_its_nodes(project_of(self._run), os.environ.get(LISTEN)), self._writer.folder
        config, self.project = project.config, project
        meter = self.meter = CostMeter(project, self._status.cost)
        self._writer.mask = Mask(key_names(config))
        self._tracking.start(config)
        async with contextlib.AsyncExitStack() as stack:
            monitor = self.monitor = AlertMonitor(config, self._run, self._writer, self._status)
            stack.callback(asyncio.create_task(monitor.gauges.keep_sampling()).cancel)
            scratch = stack.enter_context(scratch_folder())
            code = self.code = RunningCode(project.folder, folder / layout.code(self._writer.attempt), scratch)
            stack.callback(code.hand_back)
            stack.callback(asyncio.create_task(watch()).cancel)
            await stack.enter_async_context(running_services(project, folder, self._starting))
            rewards = meter.rewards = await stack.enter_async_context(running_rewards(project, code.copies))
            await abandonable(partial(self._announce, project, rewards))
            for note in await reward_notes(rewards):
                self._writer.event("notice", note)
            evaluation = self._run.info.evaluation
            nodes = config.cluster.training_nodes if evaluation is None else int(evaluation.endpoint is None)
            fleet = Fleet(project, self._run.launch_name, self._writer, rewards, scratch)
            monitor.gauges.nodes = fleet.nodes
            await stack.enter_async_context(fleet.serving(nodes))
            if slots := config.local_slots:
                site = project.site(folder.absolute(), scratch, code.copies)
                runner = await stack.enter_async_context(project_runner(project, site))
                gateway = await stack.enter_async_context(Gateway().serving())
                fleet.scheduler.offer(LocalWorker(gateway, runner, slots), slots)
            workspaces = Workspaces(folder, scratch, max(part.agent.keep_workspaces for part in config.parts))
            say = partial(self._writer.event, "notice")
            mechanisms = hooks(project, folder, self._run.launch_name, not evaluation, say, meter.use_of)
            added = await stack.enter_async_context(mechanisms)
            added += [BehaviourWatch(project.config)] if project.config.behaviours else []
            images = ImageStore(folder)
            self.rollouts = Rollouts(project, fleet, workspaces, self._status, images, added)
            self.rollouts.on_played = meter.count_episode
            episodes_per_step = config.training.tasks_per_step * config.training.samples_per_task
            watchdog = Watchdog(episodes_per_step, monitor.failure_context)
            trainers = Trainers(project, fleet, self._writer, self._status, nodes)
            context = RunContext(
                project, self._run, self._writer, self._status, self.rollouts, watchdog, monitor, trainers, meter
            )
            if evaluation:
                await fleet.run(run_evaluation(context, evaluation))
            else:
                self._status.activity = Activity.READING_TASKS
                self.training = await abandonable(partial(TrainingRun, context))
                await fleet.run(self.training.run())

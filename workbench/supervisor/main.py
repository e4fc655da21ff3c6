"""The supervisor's life: set up, run the stages, keep the heartbeat, and record how it ended."""

import asyncio
import contextlib
import hashlib
import importlib.metadata
import itertools
import os
import signal
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from rewards import RewardError
from workbench.agents.services.running import ServiceError
from workbench.base.concurrency import abandonable
from workbench.base.errors import WorkbenchError
from workbench.base.log import log, logged
from workbench.base.processes.frozen import descendants, frozen_helpers, is_frozen, kill_trees
from workbench.base.scratch import scratch_folder
from workbench.config.keys import key_names
from workbench.config.loading import project_of
from workbench.config.project import Project
from workbench.config.runners import project_runner
from workbench.config.services import running_services
from workbench.diagnosis import diagnose_alert, diagnose_supervisor
from workbench.evolve.hooks import hooks
from workbench.gateway.server import Gateway
from workbench.lab.launches import note_launch
from workbench.runs import layout
from workbench.runs.alerts import RULES
from workbench.runs.folder import RunFolder
from workbench.runs.images import ImageStore
from workbench.runs.liveness import identify
from workbench.runs.locate import remember
from workbench.runs.masking import Mask
from workbench.runs.records import Activity, Diagnosis, State
from workbench.runs.writer import RunWriter
from workbench.scheduling.slurm import LISTEN, on_its_nodes
from workbench.supervisor.alert_monitor import AlertMonitor
from workbench.supervisor.behaviour_watch import BehaviourWatch
from workbench.supervisor.code_copy import RunningCode
from workbench.supervisor.context import RunContext
from workbench.supervisor.cost_meter import CostMeter, over_budget
from workbench.supervisor.evaluation import run_evaluation
from workbench.supervisor.failure import RunFailedError, RunStoppedError
from workbench.supervisor.fleet import Fleet
from workbench.supervisor.own_folder import OwnFiles, log_end
from workbench.supervisor.pace import evaluation_seconds_left
from workbench.supervisor.reporting import report
from workbench.supervisor.rollouts import Rollouts
from workbench.supervisor.scheduler import LocalWorker
from workbench.supervisor.scoring import Rewards, reward_notes, running_rewards
from workbench.supervisor.sweep_watch import SweepWatch
from workbench.supervisor.tracking import Tracking
from workbench.supervisor.trainers import Trainers
from workbench.supervisor.training import TrainingRun
from workbench.supervisor.watchdog import Watchdog
from workbench.supervisor.workspaces import Workspaces
from workbench.tasks.files import SPLITS
from workbench.training.installation import package_versions

_HEARTBEAT_SECONDS, _LOOK_SECONDS = 1.0, 3.0
_MAX_LOOKING_SHARE = 0.05
_WIND_DOWN_SECONDS, _GIVE_UP_SECONDS = 45, 60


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


class Supervisor:
    def __init__(self, folder: Path) -> None:
        self._files = OwnFiles(folder)
        self._run = RunFolder(self._files)
        self._status = self._run.recorded_status()
        self._status.supervisor, self._status.activity, self._status.code_edits = identify(), Activity.NONE, []
        self._writer = RunWriter(Path(), self._status.attempt)
        self._tracking = Tracking(self._run, lambda message: self._writer.event("notice", message))
        self._project: Project | None = None
        self._code: RunningCode | None = None
        self._monitor: AlertMonitor | None = None
        self._rollouts: Rollouts | None = None
        self._training: TrainingRun | None = None
        self._location = self._files.location
        self._fault: Diagnosis | None = None
        self._errors: set[str] = set()
        sweep = self._run.info.sweep
        self._sweep_watch = SweepWatch(self._run) if sweep and sweep.stops_if_behind else None
        self._meter: CostMeter | None = None
        self._stop_cause: Diagnosis | None = None
        """Why the run is stopping itself: its budget, or its place in a sweep."""

    def _note(self, message: str) -> None:
        with logged(OSError):
            self._writer.event("notice", message)

    @contextlib.contextmanager
    def _surviving(self, what: str) -> Iterator[None]:
        """The run's own work is worth more than what watches it, so a failure here is only noted, once."""
        try:
            yield
        except Exception as error:
            if what not in self._errors:
                self._errors.add(what)
                log.exception("Could not %s.", what)
                self._note(f"The supervisor could not {what}: {error!r}")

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

    async def _stages(self) -> None:
        project, folder = on_its_nodes(project_of(self._run), os.environ.get(LISTEN)), self._writer.folder
        config, self._project = project.config, project
        meter = self._meter = CostMeter(project, self._status.cost)
        self._writer.mask = Mask(key_names(config))
        self._tracking.start(config)
        async with contextlib.AsyncExitStack() as stack:
            monitor = self._monitor = AlertMonitor(config, self._run, self._writer, self._status)
            stack.callback(asyncio.create_task(monitor.gauges.keep_sampling()).cancel)
            scratch = stack.enter_context(scratch_folder())
            code = self._code = RunningCode(project.folder, folder / layout.code(self._writer.attempt), scratch)
            stack.callback(code.hand_back)
            stack.callback(asyncio.create_task(self._keep_looking_around()).cancel)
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
            self._rollouts = Rollouts(project, fleet, workspaces, self._status, images, added)
            self._rollouts.on_played = meter.count_episode
            episodes_per_step = config.training.tasks_per_step * config.training.samples_per_task
            watchdog = Watchdog(episodes_per_step, monitor.failure_context)
            trainers = Trainers(project, fleet, self._writer, self._status, nodes)
            context = RunContext(
                project, self._run, self._writer, self._status, self._rollouts, watchdog, monitor, trainers, meter
            )
            if evaluation:
                await fleet.run(run_evaluation(context, evaluation))
            else:
                self._status.activity = Activity.READING_TASKS
                self._training = await abandonable(partial(TrainingRun, context))
                await fleet.run(self._training.run())

    def _stop_request(self) -> bytes:
        try:
            return self._run.files.read(layout.STOP_REQUEST).strip()
        except OSError:
            # Somebody has asked for something, and saving first loses nothing.
            return b"save" if os.path.lexists(layout.STOP_REQUEST) else b""

    def _must_stop_now(self) -> bool:
        request = self._stop_request()
        if (alert := self._monitor and self._monitor.stopped_by) and request != b"now":
            request = b"save" if RULES[alert.name].saves else b"now"
        if not (request or self._stop_cause):
            return False
        self._status.state = "stopping"
        if request == b"now" or self._training is None:
            return True
        # A trainer that has saved and been told to stop is left to end by itself.
        return not self._training.has_unsaved_work and self._status.activity != Activity.STOPPING

    def _eta_seconds(self) -> float | None:
        if self._rollouts and self._rollouts.lacks_workers():
            return None
        if any(alert.name == "stall" for alert in self._status.alerts):
            return None
        if self._training:
            return self._training.eta_seconds
        return evaluation_seconds_left(self._run.batches(), self._status)

    async def _mask_logs(self) -> None:
        await asyncio.to_thread(self._writer.mask.logs, self._writer.folder / layout.LOGS)

    def _look_around(self) -> None:
        """For a renamed folder, edited code, frozen processes and the other runs of its sweep."""
        if self._files.location != self._location and self._project:
            self._location = self._files.location
            self._note(f"The run's folder is now {self._location}.")
            remember(self._files.root)
            note_launch(self._files.root, self._run.info.created, self._project)
        for edit in self._code.edits() if self._code else ():
            self._note(edit)
            self._status.code_edits.append(edit)
        if self._monitor:
            self._monitor.frozen = frozen_helpers()
        if self._sweep_watch and self._stop_cause is None and self._status.step < (self._status.total_steps or 0):
            self._stop_cause = self._sweep_watch.behind()
            self._status.is_behind = self._stop_cause is not None

    async def _keep_looking_around(self) -> None:
        taken = 0.0
        while True:
            # Going through thousands of agents' processes takes a while, and must not slow the gateway down.
            await asyncio.sleep(max(_LOOK_SECONDS, taken / _MAX_LOOKING_SHARE))
            began = time.monotonic()
            with self._surviving("check its folder, its code and its processes"):
                await asyncio.to_thread(self._look_around)
            taken = min(time.monotonic() - began, _LOOK_SECONDS)

    def _count_cost(self) -> None:
        if self._meter:
            cost = self._status.cost = self._meter.cost(self._status.eta_seconds)
            self._stop_cause = self._stop_cause or over_budget(cost, cost.budget)

    async def _beat(self, ending: bool) -> None:
        with self._surviving("estimate the time that is left"):
            self._status.eta_seconds = self._eta_seconds()
        with self._surviving("count its cost"):
            self._count_cost()
        with self._surviving("check the alerts"):
            if self._monitor and not ending:
                self._monitor.read_moment(self._rollouts.live() if self._rollouts else [])
        # A full disk fails the run where it would lose a record, and a heartbeat is none.
        try:
            self._fault = self._fault or self._files.fault(None)
            self._writer.status(self._status)
        except OSError as error:
            self._fault = self._fault or self._files.fault(error)
        with self._surviving("mask the logs"):
            await self._mask_logs()

    async def _attend(self, stages: asyncio.Task[None]) -> None:
        """Returns when the stages have ended, or have been given up."""
        beaten, cancelled, status, doing = 0.0, None, self._status, None
        while not stages.done():
            if doing != (doing := (status.attempt, status.step, status.state, status.activity or "-")):
                log.info("Attempt %d, step %d, %s: %s", *doing)
            with self._surviving("look for a request to stop"):
                if (self._must_stop_now() or self._fault) and not stages.cancelling():
                    stages.cancel()
            if time.monotonic() - beaten >= _HEARTBEAT_SECONDS:
                beaten = time.monotonic()
                await self._beat(bool(stages.cancelling()))
                if stages.cancelling():
                    cancelled = cancelled or beaten
                    # A frozen process cannot wind down, and any other has only so long.
                    family, is_late = await asyncio.to_thread(descendants), beaten - cancelled > _WIND_DOWN_SECONDS
                    kill_trees(family if is_late else filter(is_frozen, family))
                    if beaten - cancelled > _GIVE_UP_SECONDS:
                        return
            await asyncio.wait([stages], timeout=0.2)

    def _outcome(self, stages: asyncio.Task[None]) -> tuple[State, Diagnosis | None]:
        if stages.done() and not stages.cancelled() and stages.exception():
            try:
                self._writer.status(self._status)
            except OSError as error:
                self._fault = self._fault or self._files.fault(error)
        self._fault = self._fault or self._files.fault(None)
        if self._fault:
            return "failed", self._fault
        if not stages.done():
            return "stopped", None
        try:
            stages.result()
        except (asyncio.CancelledError, RunStoppedError):
            if self._monitor and self._monitor.stopped_by:
                return "stopped", diagnose_alert(self._monitor.stopped_by, self._monitor.failure_context())
            return "stopped", self._stop_cause
        except RunFailedError as failure:
            return "failed", failure.diagnosis
        except ServiceError as error:
            return "failed", Diagnosis(message=error.cause, fix=error.fix, log=error.log)
        except (WorkbenchError, RewardError) as error:
            return "failed", Diagnosis(message=str(error), fix="Fix that, then resume.")
        except Exception as error:
            log.exception("The run has failed.")
            return "failed", diagnose_supervisor(error, self._monitor.failure_context() if self._monitor else None)
        return "finished", None

    async def _wind_up(self, state: State, message: str) -> None:
        status = self._status
        status.live, status.activity, status.phase, status.eta_seconds = [], Activity.REPORTING, None, None
        with self._surviving("count its cost"):
            self._count_cost()
        if not self._fault and state != "queued":
            with self._surviving("write the report"):
                await report(self._run, self._writer, status, state)
        if self._tracking.at_work:
            status.activity = Activity.WAITING_FOR_TRACKERS
        with self._surviving("wait for the trackers"):
            finishing = asyncio.create_task(self._tracking.finish(state))
            while not (await asyncio.wait([finishing], timeout=_HEARTBEAT_SECONDS))[0]:
                with logged(OSError):
                    self._writer.status(status)
            finishing.result()
        status.state, status.activity = state, Activity.WAITING_FOR_SLURM if state == "queued" else Activity.NONE
        with self._surviving("announce the end"):
            if self._monitor and state != "queued":
                await self._monitor.sign_off(message)
            await self._mask_logs()

    async def supervise(self) -> None:
        stages = asyncio.create_task(self._stages())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, lambda: stages.cancelling() or stages.cancel())
        await self._attend(stages)
        # A frozen reaper does not notice that its lifeline has closed, and would outlive the run.
        kill_trees(filter(is_frozen, descendants()))
        status, folder = self._status, self._writer.folder
        with logged(OSError):
            (folder / layout.RESERVE).unlink(missing_ok=True)
        state: State = "failed"
        unexplained = "The run failed, and its cause could not be found."
        status.diagnosis = Diagnosis(message=unexplained, log=layout.log("supervisor"))
        with self._surviving("diagnose the end"):
            state, status.diagnosis = self._outcome(stages)
        message = status.diagnosis.message if status.diagnosis else f"{state.capitalize()}."
        # A pre-emption also ends the other nodes, which looks like a failure.
        stops_itself = state == "finished" or (state == "stopped" and status.diagnosis)
        if self._stop_request() == layout.REQUEUE and not stops_itself:
            state, status.diagnosis, message = "queued", None, "Interrupted by Slurm. Its job will resume the run."
        status.is_behind &= state == "stopped"
        await self._wind_up(state, message)
        with logged(OSError):
            (folder / layout.STOP_REQUEST).unlink(missing_ok=True)
        with logged(OSError):
            self._writer.event("ended", message)
            self._writer.flush()
        try:
            self._writer.status(status)
        except OSError:
            log_end(status)
        if not stages.done():
            # asyncio would wait for them.
            os._exit(1)

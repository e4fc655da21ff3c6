"""Watches a run's stages: keeps the heartbeat, stops them when asked to, and records how they ended."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from rewards import RewardError
from workbench.agents.services.running import ServiceError
from workbench.base.errors import WorkbenchError
from workbench.base.log import log, logged
from workbench.base.processes.frozen import descendants, frozen_helpers, is_frozen, kill_trees
from workbench.diagnosis import diagnose_alert, diagnose_supervisor
from workbench.lab.launches import note_launch
from workbench.runs import layout
from workbench.runs.alerts import RULES
from workbench.runs.folder import RunFolder
from workbench.runs.liveness import identify
from workbench.runs.locate import remember
from workbench.runs.records import Activity, Diagnosis, State
from workbench.runs.writer import RunWriter
from workbench.supervisor.cost_meter import over_budget
from workbench.supervisor.failure import RunFailedError, RunStoppedError
from workbench.supervisor.own_folder import OwnFiles, log_end
from workbench.supervisor.pace import evaluation_seconds_left
from workbench.supervisor.reporting import report
from workbench.supervisor.stages import Stages
from workbench.supervisor.sweep_watch import SweepWatch
from workbench.supervisor.tracking import Tracking

_HEARTBEAT_SECONDS, _LOOK_SECONDS = 1.0, 3.0
_MAX_LOOKING_SHARE = 0.05
_WIND_DOWN_SECONDS, _GIVE_UP_SECONDS = 45, 60


class Supervisor:
    def __init__(self, folder: Path) -> None:
        self._files = OwnFiles(folder)
        self._run = RunFolder(self._files)
        self._status = self._run.recorded_status()
        self._status.supervisor, self._status.activity, self._status.code_edits = identify(), Activity.NONE, []
        self._writer = RunWriter(Path(), self._status.attempt)
        self._tracking = Tracking(self._run, lambda message: self._writer.event("notice", message))
        self._stages = Stages(self._run, self._writer, self._status, self._tracking)
        self._location = self._files.location
        self._fault: Diagnosis | None = None
        self._errors: set[str] = set()
        sweep = self._run.info.sweep
        self._sweep_watch = SweepWatch(self._run) if sweep and sweep.stops_if_behind else None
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

    def _stop_request(self) -> bytes:
        try:
            return self._run.files.read(layout.STOP_REQUEST).strip()
        except OSError:
            # Somebody has asked for something, and saving first loses nothing.
            return b"save" if os.path.lexists(layout.STOP_REQUEST) else b""

    def _must_stop_now(self) -> bool:
        request = self._stop_request()
        if (alert := self._stages.monitor and self._stages.monitor.stopped_by) and request != b"now":
            request = b"save" if RULES[alert.name].saves else b"now"
        if not (request or self._stop_cause):
            return False
        self._status.state = "stopping"
        if request == b"now" or self._stages.training is None:
            return True
        # A trainer that has saved and been told to stop is left to end by itself.
        return not self._stages.training.has_unsaved_work and self._status.activity != Activity.STOPPING

    def _eta_seconds(self) -> float | None:
        if self._stages.rollouts and self._stages.rollouts.lacks_workers():
            return None
        if any(alert.name == "stall" for alert in self._status.alerts):
            return None
        if self._stages.training:
            return self._stages.training.eta_seconds
        return evaluation_seconds_left(self._run.batches(), self._status)

    async def _mask_logs(self) -> None:
        await asyncio.to_thread(self._writer.mask.logs, self._writer.folder / layout.LOGS)

    def _look_around(self) -> None:
        """For a renamed folder, edited code, frozen processes and the other runs of its sweep."""
        if self._files.location != self._location and self._stages.project:
            self._location = self._files.location
            self._note(f"The run's folder is now {self._location}.")
            remember(self._files.root)
            note_launch(self._files.root, self._run.info.created, self._stages.project)
        for edit in self._stages.code.edits() if self._stages.code else ():
            self._note(edit)
            self._status.code_edits.append(edit)
        if self._stages.monitor:
            self._stages.monitor.frozen = frozen_helpers()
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
        if self._stages.meter:
            cost = self._status.cost = self._stages.meter.cost(self._status.eta_seconds)
            self._stop_cause = self._stop_cause or over_budget(cost, cost.budget)

    async def _beat(self, ending: bool) -> None:
        with self._surviving("estimate the time that is left"):
            self._status.eta_seconds = self._eta_seconds()
        with self._surviving("count its cost"):
            self._count_cost()
        with self._surviving("check the alerts"):
            if self._stages.monitor and not ending:
                self._stages.monitor.read_moment(self._stages.rollouts.live() if self._stages.rollouts else [])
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
        monitor = self._stages.monitor
        try:
            stages.result()
        except (asyncio.CancelledError, RunStoppedError):
            if monitor and monitor.stopped_by:
                return "stopped", diagnose_alert(monitor.stopped_by, monitor.failure_context())
            return "stopped", self._stop_cause
        except RunFailedError as failure:
            return "failed", failure.diagnosis
        except ServiceError as error:
            return "failed", Diagnosis(message=error.cause, fix=error.fix, log=error.log)
        except (WorkbenchError, RewardError) as error:
            return "failed", Diagnosis(message=str(error), fix="Fix that, then resume.")
        except Exception as error:
            log.exception("The run has failed.")
            return "failed", diagnose_supervisor(error, monitor.failure_context() if monitor else None)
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
            if self._stages.monitor and state != "queued":
                await self._stages.monitor.sign_off(message)
            await self._mask_logs()

    async def supervise(self) -> None:
        stages = asyncio.create_task(self._stages.run(self._keep_looking_around))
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

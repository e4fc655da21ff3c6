"""The stages of a training run: evaluation before, the steps with their validations, and evaluation after.

The trainer's own samplers answer the evaluations too, at the start of the next step's rollout phase.
"""

import shutil
import time
from collections import deque
from statistics import fmean

from workbench.runs import layout
from workbench.runs.checkpoints import best_step, complete_checkpoints
from workbench.runs.records import Phase
from workbench.supervisor.children import with_children
from workbench.supervisor.evaluation import evaluate_weights, link_for
from workbench.supervisor.failure import RunStoppedError
from workbench.supervisor.link import Link
from workbench.supervisor.schedule import Schedule
from workbench.supervisor.stage import Stage
from workbench.supervisor.step import Step
from workbench.tasks.task import Task
from workbench.training.launch import training_launch
from workbench.training.plan import Plan


class TrainingRun:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._status = stage.status
        self._folder = stage.writer.folder
        project, config = stage.project, stage.project.config
        self._training = config.training
        files, limit = config.tasks, config.evaluation.limit
        train = files.load("train", project.folder, report=lambda note: stage.writer.event("notice", note))
        self._schedule = Schedule(train, self._training.tasks_per_step, self._training.seed)
        self._held_out = files.load(files.held_out, project.folder, limit) if files.held_out else []
        self._validation = files.load("validation", project.folder, limit) if "validation" in files.splits else []
        self._saved = complete_checkpoints(stage.run)
        self._step_seconds: deque[float] = deque(maxlen=8)
        self._say_what_the_evaluation_is_worth(train)

    def _say_what_the_evaluation_is_worth(self, train: list[Task]) -> None:
        prompts = {repr(task.messages) for task in train}
        if not self._held_out:
            self._stage.writer.event("notice", "There is no evaluation before and after. Set tasks.test or test_size.")
        elif seen := sum(repr(task.messages) in prompts for task in self._held_out):
            message = f"{seen} of the {len(self._held_out)} held-out tasks are also training tasks."
            self._stage.writer.event("notice", f"{message} The comparison will flatter the trained model.")

    @property
    def has_unsaved_work(self) -> bool:
        mid_step = self._status.phase == "train" and self._status.activity != "loading the model"
        return mid_step or self._status.step > max(self._saved, default=0)

    def _due(self, version: int) -> dict[Phase, list[Task]]:
        """The evaluations that the weights after `version` steps still owe."""
        last = version == self._training.steps
        validates = version > 0 and version % (self._training.validate_every or self._training.save_every) == 0
        # Where the validation tasks are the held-out ones, "after" is their last validation.
        validates = "test" in self._stage.project.config.tasks.splits if last else validates
        due: dict[Phase, list[Task]] = {
            "before": self._held_out if version == 0 else [],
            "validation": self._validation if validates else [],
            "after": self._held_out if last else [],
        }
        batches = self._stage.run.batches()
        done = {batch.phase for batch in batches if batch.step == version and batch.complete and not batch.abandoned}
        return {phase: tasks for phase, tasks in due.items() if tasks and phase not in done}

    async def run(self) -> None:
        start = self._status.step = max(self._saved, default=0)
        self._status.total_steps, self._status.checkpoint = self._training.steps, self._saved.get(start)
        checkpoint = self._folder / self._saved[start] if start else None
        if self._stage.writer.attempt > 1:
            self._stage.writer.rewind(start)
            self._stage.writer.event("notice", f"Continuing after step {start}." if start else "Starting afresh.")
            for folder in self._folder.glob(f"{layout.CHECKPOINTS}/checkpoint-*"):
                if f"{layout.CHECKPOINTS}/{folder.name}" not in self._saved.values():
                    shutil.rmtree(folder)
        if start < self._training.steps:
            launch = training_launch(self._stage.project, self._folder, checkpoint)
            link = link_for(self._stage, launch, start)
            await with_children(launch, link, self._folder, self._drive(link, launch.plan))
        elif due := self._due(start):
            await evaluate_weights(self._stage, checkpoint, start, due)
        if self._status.step < self._training.steps or self._due(self._status.step):
            raise RunStoppedError

    async def _drive(self, link: Link, plan: Plan) -> None:
        status = self._status
        while True:
            await link.policy.ready()
            status.state = "running" if status.state == "starting" else status.state
            for phase, tasks in self._due(status.step).items():
                await self._stage.evaluate(phase, tasks, link.policy, status.step)
            if status.step == self._training.steps:
                status.activity = "finishing"
                link.release_samplers()
                return
            if await self._step(link, plan, status.step + 1):
                return

    async def _step(self, link: Link, plan: Plan, number: int) -> bool:
        """Returns whether the run stops here."""
        status, training, started = self._status, self._training, time.monotonic()
        with self._stage.batch("train", number) as writer:
            step = Step(self._stage, link, plan, writer)
            try:
                await step.roll_out(self._schedule)
                await step.update()
            finally:
                step.record()
            stop = status.state == "stopping"
            save = stop or number % training.save_every == 0 or number == training.steps
            link.put(number, "decision", {"save": save, "stop": stop})
            await step.close()
        status.step = number
        if save:
            status.activity = "saving"
            self._checkpoint(number, f"{layout.CHECKPOINTS}/{await link.get(number, 'saved')}")
        link.forget(number - 2)
        self._step_seconds.append(time.monotonic() - started)
        status.eta_seconds = fmean(self._step_seconds) * (training.steps - number) or None
        status.phase, status.activity = None, "stopping" if stop else "syncing weights"
        return stop

    def _checkpoint(self, step: int, path: str) -> None:
        self._saved[step] = self._status.checkpoint = path
        self._stage.writer.event("checkpoint", f"Saved {path}.", step, path=path)
        best = best_step(self._stage.run, list(self._saved))
        for old in list(self._saved)[: -self._training.keep_checkpoints]:
            if old != best:
                shutil.rmtree(self._folder / self._saved.pop(old), ignore_errors=True)

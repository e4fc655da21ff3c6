"""The checkpoints on disk: making a new one count, and removing those that are no longer needed."""

import asyncio
import os
import shutil
from pathlib import Path

from workbench.health.alerts import RULES
from workbench.health.diagnosis.remedy import last_sound
from workbench.runs import layout
from workbench.runs.checkpoints import best_step, complete_checkpoints
from workbench.runs.run import Run
from workbench.supervisor.continuation import layout_of
from workbench.supervisor.stage import Stage
from workbench.training.cards import GIB
from workbench.training.plan import Plan


def flushed(folder: Path) -> dict[str, int]:
    """The size of each file, once all are on the disk: a power cut must not leave a record of files that are empty."""
    paths = sorted(folder.rglob("*"))
    for path in (*paths, folder, folder.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    return {str(path.relative_to(folder)): path.stat().st_size for path in paths if path.is_file()}


def precious_steps(run: Run, saved: list[int]) -> set[int | None]:
    """Never pruned: the best, and the last from before each kind of trouble that spoils the weights."""
    alerts = [event.details["alert"] for event in run.events() if event.kind == "alert"]
    troubles = {each["name"]: each["since"] for each in alerts if each["name"] in RULES}
    sound = {last_sound(saved, since) for name, since in troubles.items() if RULES[name].spoils}
    return {best_step(run, saved), *sound}


class Shelf:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._folder = stage.writer.folder
        self.saved = complete_checkpoints(stage.run)
        self.show()

    @property
    def latest(self) -> int:
        return max(self.saved, default=0)

    def show(self) -> None:
        status, best = self._stage.status, best_step(self._stage.run, list(self.saved))
        status.checkpoint, status.best_checkpoint = self.saved.get(self.latest), self.saved.get(best or 0)

    def clear_the_way(self) -> None:
        """Removes what a save or a removal left half done, and sets aside what a resume has gone back behind."""
        saves = {event.details["path"]: event for event in self._stage.run.events() if event.kind == "checkpoint"}
        for folder in self._folder.glob(f"{layout.CHECKPOINTS}/checkpoint-*"):
            if (path := f"{layout.CHECKPOINTS}/{folder.name}") in self.saved.values():
                continue
            aside = folder.parent / "abandoned" / f"{folder.name}-a{saves[path].attempt}" if path in saves else None
            if aside and not aside.exists():
                aside.parent.mkdir(exist_ok=True)
                folder.rename(aside)
            else:
                shutil.rmtree(folder)
        shutil.rmtree(self._folder / layout.CHECKPOINTS / ".removed", ignore_errors=True)

    async def add(self, step: int, name: str, plan: Plan) -> None:
        path = f"{layout.CHECKPOINTS}/{name}"
        files = await asyncio.to_thread(flushed, self._folder / path)
        self._stage.writer.event("checkpoint", f"Saved {path}.", step, path=path, files=files, layout=layout_of(plan))
        self.saved[step] = path
        self._stage.lookout.checkpoint_gib = sum(files.values()) / GIB
        self.show()
        # A supervisor that dies before its next heartbeat would leave a status that names an older checkpoint.
        self._stage.writer.status(self._stage.status)

    async def prune(self) -> None:
        precious = precious_steps(self._stage.run, list(self.saved))
        removed = self._folder / layout.CHECKPOINTS / ".removed"
        for step in list(self.saved)[: -self._stage.project.config.training.keep_checkpoints]:
            if step not in precious and (folder := self._folder / self.saved.pop(step)).exists():
                # Under its own name, a checkpoint is either whole or gone.
                await asyncio.to_thread(shutil.rmtree, folder.rename(removed), ignore_errors=True)

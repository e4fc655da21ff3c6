"""The `tasks:` section of a config."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from workbench.config.section import Section
from workbench.errors import InputError
from workbench.tasks.reading import read_tasks
from workbench.tasks.task import Task

Split = Literal["train", "validation", "test"]


class TaskFiles(Section):
    """The task files. Paths start from the config's folder."""

    train: str
    """The tasks to learn from."""
    validation: str | None = None
    """Held-out tasks that are run during training, and choose the best checkpoint."""
    test: str | None = None
    """Held-out tasks that are run before and after training. Default: the validation tasks."""
    system: str | None = None
    """A system prompt for every task that has none of its own."""

    @property
    def held_out(self) -> Split | None:
        return "test" if self.test else "validation" if self.validation else None

    def load(self, split: Split, folder: Path, limit: int | None = None) -> list[Task]:
        name: str | None = getattr(self, split)
        if name is None:
            raise InputError(f"tasks.{split}: not set. Add it to the config, or choose another split.")
        return [self._with_system(task) for task in read_tasks(folder / Path(name).expanduser())[:limit]]

    def _with_system(self, task: Task) -> Task:
        if self.system is None or task.messages[0]["role"] == "system":
            return task
        return replace(task, messages=[{"role": "system", "content": self.system}, *task.messages])

"""Tells a run of a sweep when its settings are clearly behind another's on validation."""

from collections import defaultdict
from pathlib import Path

from workbench.analysis.browse.catalog import Catalog
from workbench.analysis.experiment_rows import side_scores
from workbench.analysis.experiments import default_metric
from workbench.analysis.seeds import TaskScores, is_clearly_lower
from workbench.analysis.settings import settings_of
from workbench.analysis.sides import sides_of
from workbench.base.errors import WorkbenchError
from workbench.base.log import logged
from workbench.runs.files import LocalFiles
from workbench.runs.folder import RunFolder
from workbench.runs.locate import is_run
from workbench.runs.records import Diagnosis

_IN_A_ROW = 2
"""One validation can be unlucky, and a lower learning rate is often only slower."""


class SweepWatch:
    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._judged = self._validated()
        """What was there at a resume does not count, or a run that its user wants to go on would stop again."""
        self._earlier = set(self._judged)

    def _validated(self) -> list[int]:
        return [b.step for b in self._run.batches() if b.phase == "validation" and b.complete and not b.abandoned]

    def _members(self) -> list[RunFolder]:
        own, found = self._run.info.sweep, []
        for folder in filter(is_run, Path(self._run.files.location).parent.iterdir()):
            with logged(WorkbenchError, OSError):
                run = RunFolder(LocalFiles(folder))
                found += [run] if own and run.info.sweep and run.info.sweep.id == own.id else []
        return found

    def behind(self) -> Diagnosis | None:
        """All seeds of its settings so far are set against all those of each other, at the same steps."""
        steps, own = self._validated(), self._run.info.sweep
        if own is None or self._earlier or steps == self._judged or len(steps) < _IN_A_ROW:
            return None
        self._judged, steps, members = steps, steps[-_IN_A_ROW:], self._members()
        metric = default_metric([settings_of(run) for run in members])
        scores: dict[str, dict[int, list[TaskScores]]] = defaultdict(lambda: defaultdict(list))
        for run in members:
            for side in sides_of(Catalog(run)):
                if run.info.sweep and side.batch.phase == "validation" and side.batch.complete:
                    found = [side_scores(side, metric)] if side.batch.step in steps else []
                    scores[" ".join(run.info.sweep.settings)][side.batch.step] += filter(None, found)
        ours = scores.pop(" ".join(own.settings), {})
        for name, theirs in scores.items():
            if all(ours.get(step) and theirs[step] and is_clearly_lower(ours[step], theirs[step]) for step in steps):
                message = f"Stopped early: clearly behind {name} on validation, at steps {steps[0]} and {steps[-1]}."
                return Diagnosis(message=message, fix="If you resume the run, it continues to its last step.")
        return None

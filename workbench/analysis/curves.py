"""Each metric of a run over its steps."""

from workbench.analysis.paired import is_number
from workbench.runs.run import Run

Points = list[tuple[float, float]]
Curves = dict[str, dict[str, Points]]
"""By metric, and then by phase."""

EVALUATIONS = ("after", "eval", "validation", "before")
"""The phases that run held-out tasks. The earlier says more about what came of a run."""


def curves_of(run: Run) -> Curves:
    curves: Curves = {}
    for batch in run.batches():
        for name, value in batch.metrics.items() if batch.complete and not batch.abandoned else ():
            if is_number(value):
                curves.setdefault(name, {}).setdefault(batch.phase, []).append((batch.step, value))
    return curves


def held_out(curve: dict[str, Points]) -> Points:
    return sorted(point for phase in EVALUATIONS for point in curve.get(phase, ()))

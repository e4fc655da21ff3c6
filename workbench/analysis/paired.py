"""The paired difference between two evaluations. The unit is the task: more samples of one are not more tasks."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

from workbench.runs.index import Index
from workbench.runs.run import Run


@dataclass(frozen=True)
class Paired:
    tasks: int
    before: float
    after: float
    difference: float
    interval: tuple[float, float] | None
    """95%, by Student's t over the tasks' differences. None with a single task."""

    @property
    def verdict(self) -> str:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return "no clear difference"
        return "higher" if self.difference > 0 else "lower"


@dataclass(frozen=True)
class Comparison:
    reward: Paired
    components: dict[str, Paired]


def _t_975(degrees: int) -> float:
    """Student's t at 97.5%: exact for 1 and 2 degrees of freedom, then Fisher's series, within 0.2%."""
    if degrees <= 2:
        return math.tan(0.475 * math.pi) if degrees == 1 else 0.95 / math.sqrt(2 * 0.975 * 0.025)
    z = NormalDist().inv_cdf(0.975)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / degrees**power for power, term in enumerate(terms, 1))


def paired(before: dict[str, float], after: dict[str, float]) -> Paired | None:
    """Compares per-task means on the tasks that both sides have; None when they share none."""
    tasks = [task for task in before if task in after]
    if not tasks:
        return None
    differences = [after[task] - before[task] for task in tasks]
    mean = fmean(differences)
    interval = None
    if len(tasks) > 1:
        margin = _t_975(len(tasks) - 1) * stdev(differences) / math.sqrt(len(tasks))
        interval = (mean - margin, mean + margin)
    return Paired(
        len(tasks), fmean(before[task] for task in tasks), fmean(after[task] for task in tasks), mean, interval
    )


def _task_means(index: Index, values: Sequence[float | None]) -> dict[str, float]:
    samples: dict[str, list[float]] = defaultdict(list)
    for task, reward, value in zip(index.task_id, index.reward, values, strict=True):
        if reward is not None and value is not None:
            samples[task].append(value)
    return {task: fmean(scores) for task, scores in samples.items()}


def compare(before: Index, after: Index) -> Comparison | None:
    reward = paired(_task_means(before, before.reward), _task_means(after, after.reward))
    if reward is None:
        return None
    components = {
        name: paired(_task_means(before, scores), _task_means(after, after.scores[name]))
        for name, scores in before.scores.items()
        if name in after.scores
    }
    return Comparison(reward, {name: result for name, result in components.items() if result})


def before_and_after(run: Run) -> Comparison | None:
    """None until the run has finished both evaluations."""
    by_phase = {batch.phase: batch for batch in run.batches() if batch.complete and not batch.abandoned}
    if "before" not in by_phase or "after" not in by_phase:
        return None
    return compare(run.index(by_phase["before"]), run.index(by_phase["after"]))

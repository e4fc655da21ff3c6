"""Two evaluations against each other: the paired results, pass@k, the tasks that flipped, and what to beware of."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from widgets.lines import count
from workbench.analysis.bounds import SHARE, recorded_weights
from workbench.analysis.browse.catalog import Opened
from workbench.analysis.paired import Comparison, Paired, change, compare, paired, pass_at
from workbench.analysis.settings import sampling
from workbench.analysis.sides import Side
from workbench.base.errors import WorkbenchError
from workbench.base.log import logged

_SPOT_CHECKS = 5
_FEWEST_FOR_A_VERDICT = 5
"""The sign test of `paired` passes no fewer changes than this."""


class Flip(NamedTuple):
    task_id: str
    a: float
    b: float
    """The shares of its episodes that solved it or, where a run does not say, their mean rewards."""


def _figures(result: Paired | None) -> dict[str, Any]:
    if result is None:
        return {"tasks": 0, **dict.fromkeys(("a", "b", "difference", "interval", "verdict"))}
    means = {"tasks": result.tasks, "a": result.before, "b": result.after}
    return means | {"difference": result.difference, "interval": result.interval, "verdict": result.verdict}


def _of_source(own: Comparison) -> dict[str, Any]:
    components = {name: _figures(each) for name, each in own.components.items()}
    return _figures(own.reward) | {"success": _figures(own.solved), "components": components}


@dataclass(frozen=True)
class Contrast:
    """Each property reads from the runs when it is first asked for."""

    a: Side
    b: Side

    def read(self) -> None:
        """After this, only `episodes` does any I/O."""
        _ = self.rows, self.flips, self.warnings, self.a.settings, self.b.settings

    @cached_property
    def comparison(self) -> Comparison | None:
        a, b = (recorded_weights(side.catalog.run, side.batch, side.step.index) for side in (self.a, self.b))
        return compare(self.a.step.index, self.b.step.index, (a, b))

    @cached_property
    def tasks(self) -> list[str]:
        """Those that both sides have scored."""
        return [task for task in self.a.rewards if task in self.b.rewards]

    @property
    def without_start(self) -> Side | None:
        """Of one run: the trained side whose tasks the other, its starting model, was not given."""
        if self.a.catalog is not self.b.catalog or self.a.is_start == self.b.is_start:
            return None
        start, trained = (self.a, self.b) if self.a.is_start else (self.b, self.a)
        return trained if trained.rows and start.rows.keys().isdisjoint(trained.rows) else None

    @property
    def both_trained(self) -> bool:
        """Two checkpoints of one run, which could be taken for its start and its end."""
        return self.a.catalog is self.b.catalog and not (self.a.is_start or self.b.is_start)

    @property
    def knows_solved(self) -> bool:
        return bool(self.a.outcomes and self.b.outcomes)

    @cached_property
    def passes(self) -> dict[int, Paired]:
        """For each power of two and for the most samples there are, on the tasks that have that many."""
        if not self.knows_solved or not self.tasks:
            return {}
        sides = (self.a.outcomes, self.b.outcomes)
        most = max(min(len(side[task]) for side in sides) for task in self.tasks)

        def at(k: int) -> Paired | None:
            a, b = ({task: pass_at(k, each) for task, each in side.items() if len(each) >= k} for side in sides)
            return paired(a, b, SHARE)

        results = {k: at(k) for k in [*(1 << power for power in range(most.bit_length())), most]}
        return {k: result for k, result in results.items() if result}

    @cached_property
    def rows(self) -> list[tuple[str, Paired]]:
        """The results by name. The component that means solved comes first."""
        if self.comparison is None:
            return []
        rows = self.comparison.rows(self.b.catalog.run.info.success)
        passes = [(f"pass@{k}", result) for k, result in self.passes.items()]
        if self.comparison.sources or (len(passes) == 1 and len(rows) > 1 and passes[0][1] == rows[0][1]):
            passes.clear()
        return [*rows, *passes]

    @cached_property
    def flips(self) -> list[Flip]:
        """Tasks that most episodes solve on one side only. The losses come first, since they are the news."""
        if self.knows_solved:
            shares = (Flip(task, fmean(self.a.outcomes[task]), fmean(self.b.outcomes[task])) for task in self.tasks)
            flips = [each for each in shares if (each.a > 0.5) != (each.b > 0.5)]
        else:
            means = (Flip(task, self.a.rewards[task], self.b.rewards[task]) for task in self.tasks)
            flips = [each for each in means if change(each.a, each.b)]
        return sorted(flips, key=lambda each: (each.b > each.a, -abs(each.b - each.a)))

    @property
    def flip_counts(self) -> str:
        gained = sum(each.b > each.a for each in self.flips)
        up, down = ("newly solved", "no longer solved") if self.knows_solved else ("with a higher reward", "lower")
        return f"{count(gained, 'task')} {up}, {len(self.flips) - gained:,} {down}"

    def episodes(self, task: str) -> tuple[Opened, Opened]:
        """The best of the side that did better, and the worst of the other."""
        if self.knows_solved and fmean(self.a.outcomes[task]) != fmean(self.b.outcomes[task]):
            rose = fmean(self.b.outcomes[task]) > fmean(self.a.outcomes[task])
        else:
            rose = self.b.rewards[task] >= self.a.rewards[task]
        return self.a.open(task, best=not rose), self.b.open(task, best=rose)

    def _other_references(self) -> bool:
        with logged(WorkbenchError):
            for task in self.tasks[:: len(self.tasks) // _SPOT_CHECKS + 1]:
                one, other = (side.open(task).episode.reference for side in (self.a, self.b))
                if None not in (one, other) and str(one) != str(other):
                    return True
        return False

    def _about_tasks(self) -> Iterator[str]:
        a, b = self.a.rows.keys(), self.b.rows.keys()
        if side := self.without_start:
            yield (
                "The starting model was evaluated on other tasks, so nothing can be paired. "
                f"`lwb compare RUN --b {side.name}` says how to evaluate it on these."
            )
        elif not self.tasks:
            yield "A and B have no scored task in common, so nothing can be paired. Evaluate both on one split."
        elif a != b:
            yield f"The tasks differ: {len(a - b):,} only in A and {len(b - a):,} only in B are left out."
        if 0 < len(self.tasks) < _FEWEST_FOR_A_VERDICT:
            yield f"With fewer than {_FEWEST_FOR_A_VERDICT} tasks, no difference can be clear. Hold out more tasks."
        hashes = {self.a.task_hash, self.b.task_hash}
        if self._other_references():
            yield "The tasks differ: the same id has another reference in A than in B."
        elif self.tasks and a == b and len(hashes - {None}) > 1:
            yield "The task files differ, so the same id may stand for another task."

    def _about_scoring(self) -> Iterator[str]:
        versions = (self.a.reward_version, self.b.reward_version)
        if all(versions) and versions[0] != versions[1]:
            yield (
                f"The reward versions differ, {versions[0]} and {versions[1]}: "
                "a difference may come from the reward, not the model."
            )
        if self.tasks and (alone := self.a.step.index.scores.keys() ^ self.b.step.index.scores.keys()):
            yield f"Only one side has these components: {', '.join(sorted(alone))}."
        for letter, side in (("A", self.a), ("B", self.b)):
            if unscored := side.step.size - sum(map(len, side.rows.values())):
                lost = sum(not rows for rows in side.rows.values())
                tasks = f", and with them {count(lost, 'task')}" if lost else ""
                yield f"{letter} has {unscored:,} of {count(side.step.size, 'episode')} unscored, left out{tasks}."
            if not side.batch.complete:
                yield f"{letter}'s evaluation is unfinished. It may lack the tasks that take longest."
            elif side.step.size < side.batch.episodes:
                yield (
                    f"{letter} is missing {count(side.batch.episodes - side.step.size, 'episode')}, "
                    "because its record is damaged."
                )

    def _about_sampling(self) -> Iterator[str]:
        a, b = (dict(sampling(side.catalog.run, side.settings)) for side in (self.a, self.b))
        for settings, side in ((a, self.a), (b, self.b)):
            if side.rows:
                settings["samples per task"] = str(round(side.step.size / len(side.rows)))
        if changed := [f"{name} {a[name]} and {b[name]}" for name in a if name in b and a[name] != b[name]]:
            yield f"The sampling settings differ: {', '.join(changed)}."

    @property
    def models(self) -> list[str]:
        """A line for each side, where they sampled different models or servers."""
        a, b = self.a.policy, self.b.policy
        return [f"A is {a}", f"B is {b}"] if a and b and a != b else []

    @cached_property
    def warnings(self) -> list[str]:
        found = [*self._about_tasks(), *self._about_scoring(), *self._about_sampling()]
        if self.a.catalog is not self.b.catalog:
            for name, side in (("A", self.a), ("B", self.b)):
                if side.batch.phase == "before":
                    found.append(f"{name} is from before its run's training.")
        elif self.both_trained:
            found.append(f"A is the model after step {self.a.batch.step}, not the starting model.")
        return found


def as_json(contrast: Contrast | None) -> dict[str, Any]:
    comparison = contrast.comparison if contrast else None
    sides = (("a", contrast.a), ("b", contrast.b)) if contrast else ()
    return _figures(comparison.reward if comparison else None) | {
        "components": {name: _figures(each) for name, each in (comparison.components if comparison else {}).items()},
        "sources": {name: _of_source(each) for name, each in (comparison.sources if comparison else {}).items()},
        "pass_at_k": {str(k): _figures(each) for k, each in (contrast.passes if contrast else {}).items()},
        "flipped": [each._asdict() for each in (contrast.flips if contrast else ())],
        "warnings": contrast.warnings if contrast else [],
        "sides": {
            name: {"run": side.catalog.run.files.location, "phase": side.batch.phase, "step": side.batch.step}
            | {"policy": side.policy}
            for name, side in sides
        },
    }

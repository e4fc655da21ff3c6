"""The rows of the table of many runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.analysis.paired import task_means
from workbench.analysis.seeds import SeedMean, TaskScores
from workbench.analysis.settings import Settings
from workbench.analysis.sides import Side
from workbench.runs.records import Status
from workbench.runs.run import Run

SEED = "training.seed"
SPLITS = ("validation", "test")


def side_scores(side: Side, metric: str) -> TaskScores:
    """`metric` is reward, solved or a component."""
    index = side.step.index
    columns: dict[str, Sequence[float | None]] = {**index.scores, "reward": index.reward, "solved": index.success}
    return task_means(index, columns.get(metric, []))


@dataclass(frozen=True)
class RunResult:
    run: Run
    status: Status
    settings: Settings
    scores: dict[str, TaskScores]
    """By split, of the weights that it ended with. It is empty until then."""
    sides: dict[str, Side]
    """The evaluations that those come from."""

    @property
    def is_missing(self) -> bool:
        """Whether nothing says how well it would have done."""
        return not self.scores and not self.status.is_behind


@dataclass(frozen=True)
class SettingResult:
    """A row of the table."""

    settings: dict[str, str]
    """Only those that differ."""
    runs: list[RunResult]
    means: dict[str, SeedMean]
    """By split."""

    def scores(self, split: str) -> list[TaskScores]:
        return [each.scores[split] for each in self.runs if split in each.scores]

    @property
    def seeds(self) -> int:
        return sum(bool(each.scores) for each in self.runs)

    @property
    def unfinished(self) -> str:
        states = [
            "stopped early" if each.status.is_behind else each.status.state for each in self.runs if not each.scores
        ]
        named = {state: "not evaluated" if state == "finished" else state for state in states}
        return ", ".join(f"{states.count(state)} {name}" for state, name in named.items())


def row_label(row: SettingResult, keys: dict[str, str]) -> str:
    """`keys` has the short name of each setting."""
    return " ".join(f"{keys[key]}={value}" for key, value in row.settings.items()) or "these settings"

"""The episodes of one batch, in the order in which they were found."""

import math
from collections.abc import Iterable, Sequence

from workbench.runs.formats.sources import Source
from workbench.runs.index import Index
from workbench.runs.records import Episode


class Located(Index, kw_only=True):
    """`offset` and `length` are those of a record, which may hold many episodes."""

    source: list[Source] = []
    part: list[int] = []

    def select(self, rows: Sequence[int]) -> "Located":
        chosen = Located(scores={name: [each[row] for row in rows] for name, each in list(self.scores.items())})
        for name in self.__struct_fields__:
            if name != "scores":
                column = getattr(self, name)
                setattr(chosen, name, [column[row] for row in rows])
        return chosen


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return mean if known and math.isfinite(mean := sum(known) / len(known)) else None


class Table:
    """One thread adds rows while others read those that have been summed up."""

    def __init__(self, name: str, found: Located | None = None) -> None:
        self.name = name
        self.found = found or Located()
        self.size = 0
        """How many rows `metrics` covers."""
        self.metrics: dict[str, float | None] = {}
        self._words: dict[str, str] = {}

    def add(self, episode: Episode, source: Source, offset: int, length: int, part: int) -> None:
        found, row = self.found, len(self.found.id)
        for name in episode.components:
            if name not in found.scores:
                found.scores[name] = [None] * row
        for name, scores in found.scores.items():
            scores.append(component.score if (component := episode.components.get(name)) else None)
        task, group = episode.task_id, episode.group or episode.task_id
        counts = [turn.completion_tokens for turn in episode.turns]
        found.group.append(self._words.setdefault(group, group))
        found.task_id.append(self._words.setdefault(task, task))
        found.reward.append(episode.reward)
        found.advantage.append(episode.advantage)
        found.success.append(episode.success)
        found.end.append(episode.end)
        found.turns.append(len(counts))
        found.tokens.append(None if None in counts or not counts else sum(count or 0 for count in counts))
        found.seconds.append(episode.seconds)
        found.offset.append(offset)
        found.length.append(length)
        found.source.append(source)
        found.part.append(part)
        found.id.append(episode.id or f"{self.name}-{row + 1}")

    def without(self, name: str) -> "Table":
        kept = [row for row, source in enumerate(self.found.source) if source.name != name]
        return self if len(kept) == len(self.found) else Table(self.name, self.found.select(kept))

    def _groups(self, size: int) -> Iterable[list[int]]:
        groups: dict[str, list[int]] = {}
        for row, group in enumerate(self.found.group[:size]):
            groups.setdefault(group, []).append(row)
        return groups.values()

    def index(self, size: int) -> Located:
        """The first rows found, by group. So a row number keeps its meaning for the summary that it came with."""
        return self.found.select([row for group in self._groups(size) for row in group])

    def sum_up(self) -> None:
        found = self.found
        groups = [{found.reward[row] for row in rows} - {None} for rows in self._groups(len(found)) if len(rows) > 1]
        means = {
            "reward": _mean(found.reward),
            **{f"components/{name}": _mean(scores) for name, scores in found.scores.items()},
            "useful_groups": _mean(len(rewards) > 1 for rewards in groups if rewards),
            "unscored": _mean(reward is None for reward in found.reward),
            "truncated": _mean(end == "truncated" for end in found.end) if all(found.end) else None,
            "turns": _mean(turns or None for turns in found.turns),
            "tokens": _mean(found.tokens),
            "time/agent": _mean(found.seconds),
        }
        self.metrics = {name: value for name, value in means.items() if value is not None}
        self.size = len(found)

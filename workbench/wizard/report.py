"""What a trial has found so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.health.result import Result, Status, worst
from workbench.runs.records import Episode


class Fact(NamedTuple):
    label: str
    text: str


class Excerpt(NamedTuple):
    heading: str
    text: str = ""
    language: str | None = None


Block = Result | Fact | Excerpt | Episode


@dataclass(frozen=True)
class Report:
    blocks: list[Block] = field(default_factory=list)
    doing: str = ""
    """Empty once the trial has ended."""

    @property
    def results(self) -> list[Result]:
        return [block for block in self.blocks if isinstance(block, Result)]

    @property
    def status(self) -> Status:
        return worst(self.results)


Tell = Callable[[list[Block], str], None]
"""Hears what there is to show for now, and what is being done."""


def note(status: Status, message: str, fix: str = "") -> Result:
    return Result("", status, message, fix)

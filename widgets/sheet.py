"""Text of any length, and the reader's place in it.

A sheet is a list of short passages, and a place is a passage and a row within it. Only the passages on screen are
ever wrapped, so a key costs the same in five megabytes as in five lines.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from widgets.lines import Line, Row, as_row, styled, wrap
from widgets.movement import FAR

Spot = tuple[int, int]

_KEPT_PASSAGES = 300


class Passage(Protocol):
    def rows(self, width: int) -> list[Row]:
        """At least one."""


@dataclass(eq=False)
class Paragraph:
    """A short styled line that wraps."""

    line: Line
    indent: int = 0

    def rows(self, width: int) -> list[Row]:
        return indented(wrap(styled(self.line), width - self.indent), self.indent)


def indented(rows: list[Row], cells: int) -> list[Row]:
    margin = as_row([" " * cells])
    return [margin + row for row in rows] if cells else rows


class Sheet:
    has_cursor = False

    def __init__(self, passages: Sequence[Passage] = ()) -> None:
        self.passages = list(passages) or [Paragraph([])]
        self.top: Spot = (0, 0)
        self.cursor: Spot = (0, 0)
        self.following = False
        """Keeps the end in view."""
        self.width, self.height = 80, 24
        self._wrapped: dict[Passage, list[Row]] = {}

    def resize(self, width: int, height: int) -> None:
        if width != self.width:
            self._wrapped.clear()
        has_grown = width > self.width or height > self.height
        self.width, self.height = width, max(1, height)
        self.top, self.cursor = self._valid(self.top), self._valid(self.cursor)
        if has_grown:
            self._fill()
        if self.following:
            self.top = self._last_top()
        elif self.has_cursor:
            self.reveal()

    def rows(self, passage: int) -> list[Row]:
        key = self.passages[passage]
        if key not in self._wrapped:
            if len(self._wrapped) > _KEPT_PASSAGES:
                del self._wrapped[next(iter(self._wrapped))]
            self._wrapped[key] = key.rows(self.width)
        return self._wrapped[key]

    def row(self, spot: Spot) -> Row:
        return self.rows(spot[0])[spot[1]]

    def _valid(self, spot: Spot) -> Spot:
        passage = min(spot[0], len(self.passages) - 1)
        return passage, min(spot[1], len(self.rows(passage)) - 1)

    def _shifted(self, spot: Spot, rows: int) -> Spot:
        if abs(rows) >= FAR:
            return self._valid((FAR, FAR)) if rows > 0 else (0, 0)
        passage, row = spot[0], spot[1] + rows
        while row < 0 and passage > 0:
            passage -= 1
            row += len(self.rows(passage))
        while row >= len(self.rows(passage)) and passage < len(self.passages) - 1:
            row -= len(self.rows(passage))
            passage += 1
        return self._valid((passage, max(0, row)))

    def _last_top(self) -> Spot:
        return self._shifted(self._valid((FAR, FAR)), 1 - self.height)

    def _from(self, spot: Spot) -> Iterator[Spot]:
        for passage in range(spot[0], len(self.passages)):
            for row in range(spot[1] if passage == spot[0] else 0, len(self.rows(passage))):
                yield passage, row

    def visible(self) -> list[Spot]:
        return list(islice(self._from(self.top), self.height))

    def reveal(self) -> None:
        if self.cursor < self.top:
            self.top = self.cursor
        elif self.cursor > self.visible()[-1]:
            self.top = self._shifted(self.cursor, 1 - self.height)

    def _fill(self) -> None:
        if len(self.visible()) < self.height:
            self.top = self._last_top()

    def scroll(self, rows: int) -> None:
        self.top = self._shifted(self.top, rows)
        self._fill()
        self.following = self.following and rows > 0
        if self.has_cursor:
            self.point(max(self.top, min(self.cursor, self.visible()[-1])))

    def move(self, rows: int) -> None:
        if not self.has_cursor:
            self.scroll(rows)
            return
        target = self._shifted(self.cursor, rows)
        if abs(rows) > 1:
            self.scroll(rows)
        self.point(target)

    def point(self, spot: Spot, column: int = 0) -> None:
        self.cursor = spot
        self.reveal()

    def jump(self, passage: int) -> None:
        """Puts the cursor on a passage, with as much of what follows in view as fits."""
        self.top = self.cursor = (passage, 0)
        self._fill()

    def more(self) -> str:
        """Arrows for the directions in which there is more to read."""
        last, row = self.visible()[-1]
        below = last < len(self.passages) - 1 or row < len(self.rows(last)) - 1
        return ("↑" if self.top > (0, 0) else "") + ("↓" if below else "")

    @property
    def turn(self) -> int | None:
        """The turn that the cursor is in, from 0."""
        return None

    def go_to_turn(self, turn: int) -> bool:
        """False when the sheet does not hold that turn."""
        return False

    def toggle(self) -> bool:
        """Folds or unfolds what is under the cursor; False when that cannot be done."""
        return False

    def detail(self) -> Line:
        """What there is to say about the thing under the cursor."""
        return ()

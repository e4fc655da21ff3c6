"""A list with a cursor that draws only its visible rows, so its length costs nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from rich.style import Style
from textual import events
from textual.message import Message

from widgets.lines import Line, Row, as_row, padded, restyled, styled, wrap
from widgets.movement import Movable
from widgets.sheet import indented

Item = TypeVar("Item")


class Listing(Protocol):
    def __len__(self) -> int: ...

    def header(self, width: int) -> Line: ...

    def line(self, row: int, width: int) -> Line: ...

    def selectable(self, row: int) -> bool:
        """False for a heading. A selectable row follows every heading."""


@dataclass
class Table(Generic[Item]):
    """A listing of items that are all at hand."""

    items: Sequence[Item]
    draw: Callable[[Item, int], Line]
    header: Callable[[int], Line]

    def __len__(self) -> int:
        return len(self.items)

    def line(self, row: int, width: int) -> Line:
        return self.draw(self.items[row], width)

    def selectable(self, row: int) -> bool:
        return True


class Rows(Movable):
    COMPONENT_CLASSES = {"rows--cursor"}
    DEFAULT_CSS = """
    Rows > .rows--cursor { background: $primary 15%; text-style: bold; }
    Rows:focus > .rows--cursor { background: $primary 35%; }
    """

    class Moved(Message):
        """The user moved the cursor."""

    class Chosen(Message):
        """The user clicked the row that the cursor was on."""

    listing: Listing | None = None
    cursor = 0
    _top = 0
    _empty = ""

    def show(self, listing: Listing | None, cursor: int | None = None, empty: str = "") -> None:
        self.listing, self._empty = listing, empty
        self.place(self.cursor if cursor is None else cursor)

    def place(self, row: int, direction: int = 1) -> None:
        if self.listing:
            row = max(0, min(row, len(self.listing) - 1))
            if not self.listing.selectable(row):
                row += direction if row else 1
        self.cursor = row if self.listing else 0
        self.redraw()

    def visible_rows(self) -> range:
        height, length = max(1, self.size.height - 1), len(self.listing or ())
        margin = min(2, (height - 1) // 2)
        top = min(max(self._top, self.cursor + margin + 1 - height), self.cursor - margin)
        self._top = max(0, min(top, length - height))
        return range(self._top, min(length, self._top + height))

    def action_move(self, rows: int) -> None:
        before = self.cursor
        self.place(before + rows, 1 if rows > 0 else -1)
        if self.cursor != before:
            self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        offset, rows = event.get_content_offset(self), self.visible_rows()
        if offset is None or not 0 < offset.y <= len(rows):
            return
        if rows[offset.y - 1] == self.cursor:
            self.post_message(self.Chosen())
        else:
            self.place(rows[offset.y - 1])
            self.post_message(self.Moved())

    def draw(self, width: int, height: int) -> list[Row]:
        if not self.listing:
            return indented(wrap(styled([self._empty]), width - 2), 1)
        drawn = [restyled(as_row([" ", *self.listing.header(width - 1)]), Style(dim=True))]
        for row in self.visible_rows():
            line = as_row(["▸" if row == self.cursor else " ", *self.listing.line(row, width - 1)])
            if row == self.cursor:
                line = restyled(padded(line, width), self.get_component_rich_style("rows--cursor"))
            drawn.append(line)
        return drawn

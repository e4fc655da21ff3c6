"""The widget that shows a sheet."""

from textual import events
from textual.message import Message

from widgets.lines import Row, as_row, title
from widgets.movement import FAR, Movable
from widgets.sheet import Sheet


class Reader(Movable):
    class Moved(Message):
        """The cursor or the view moved."""

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.sheet = Sheet()
        self._more = ""

    def show(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.redraw()

    def redraw(self) -> None:
        """Call after changing the sheet."""
        super().redraw()
        if (size := self.size).area:
            self.sheet.resize(size.width - 1, size.height)
            if (more := self.sheet.more()) != self._more:
                self._more = more
                self.border_subtitle = title(more) if more else None

    def moved(self) -> None:
        self.redraw()
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.redraw()

    def action_move(self, rows: int) -> None:
        self.sheet.move(rows)
        if rows >= FAR and not self.sheet.has_cursor:
            self.sheet.following = True
        self.moved()

    def wheel(self, direction: int) -> None:
        self.sheet.scroll(3 * direction)
        self.moved()

    def on_click(self, event: events.Click) -> None:
        offset, spots = event.get_content_offset(self), self.sheet.visible()
        if offset is not None and offset.y < len(spots) and self.sheet.has_cursor:
            again = spots[offset.y] == self.sheet.cursor
            self.sheet.point(spots[offset.y], offset.x - 1)
            if again:
                self.sheet.toggle()
            self.moved()

    def draw(self, width: int, height: int) -> list[Row]:
        sheet = self.sheet
        sheet.resize(width - 1, height)
        margin, cursor = as_row([" "]), as_row([("▌", "cyan" if self.has_focus else "dim")])
        here = sheet.cursor if sheet.has_cursor else None
        return [(cursor if spot == here else margin) + sheet.row(spot) for spot in sheet.visible()]

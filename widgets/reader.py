"""The widget that shows a sheet."""

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from widgets.label import finish
from widgets.lines import strip, title
from widgets.movement import FAR, Movable
from widgets.sheet import Sheet, Spot


class Reader(Movable):
    class Moved(Message):
        """The cursor or the view moved."""

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.sheet = Sheet()
        self._spots: list[Spot] = []
        self._more = ""

    def show(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.redraw()

    def _fit(self) -> None:
        if self.size.area:
            self.sheet.resize(self.size.width - 1, self.size.height)

    def redraw(self) -> None:
        """Call after changing the sheet."""
        self._fit()
        if self.size.area and (more := self.sheet.more()) != self._more:
            self._more = more
            self.border_subtitle = title(more) if more else None
        self.refresh()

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

    def render_lines(self, crop: Region) -> list[Strip]:
        self._fit()
        self._spots = self.sheet.visible()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._spots):
            return finish(self, Strip([]))
        here = self.sheet.has_cursor and self._spots[y] == self.sheet.cursor
        margin = strip([("▌", "cyan" if self.has_focus else "dim") if here else " "])
        return finish(self, Strip.join([margin, self.sheet.row(self._spots[y])]))

"""The base of our widgets."""

from functools import lru_cache
from itertools import zip_longest

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from widgets.lines import Row, padded, restyled


@lru_cache(maxsize=512)
def _finished(row: tuple[Segment, ...], width: int, style: Style) -> Strip:
    return Strip(restyled(padded(list(row), width), style), width)


class Canvas(Widget):
    """Draws all its rows at once and repaints only those that changed, which is quick and sends little over SSH."""

    _rows: list[Row] = []
    _drawn_at: Size | None = None
    _style = Style()

    def draw(self, width: int, height: int) -> list[Row]:
        raise NotImplementedError

    def redraw(self) -> None:
        size, before = self.size, self._rows
        if size != self._drawn_at or not size.area:
            self._drawn_at = None
            self.refresh()
            return
        self._rows = self.draw(*size)
        pairs = enumerate(zip_longest(before, self._rows, fillvalue=Row()))
        if changed := [Region(0, y, size.width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn_at = None

    def render_lines(self, crop: Region) -> list[Strip]:
        if (size := self.size) != self._drawn_at:
            self._drawn_at, self._rows = size, self.draw(*size) if size.area else []
        self._style = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width = (self._drawn_at or self.size).width
        return _finished(tuple(self._rows[y] if y < len(self._rows) else ()), width, self._style)

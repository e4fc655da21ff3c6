"""A few lines of text that do not scroll."""

from collections.abc import Callable, Sequence

from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from widgets.lines import Line, strip, styled, wrap


class Bar(Widget):
    """One row, with a left and a right end. Changing it never lays the screen out again."""

    DEFAULT_CSS = "Bar { height: 1; }"

    _left: Line = ()
    _right: Line = ()

    def show(self, left: Line, right: Line = ()) -> None:
        if (left, right) != (self._left, self._right):
            self._left, self._right = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        right = strip([" ", *self._right] if self._right else [])
        left = strip(self._left).adjust_cell_length(max(0, self.size.width - right.cell_length))
        return Strip.join([left, right]).apply_style(self.rich_style)


class Notice(Widget):
    """Wrapped lines, as high as they need. Hidden while there are none."""

    DEFAULT_CSS = "Notice { height: auto; display: none; }"

    _lines: Sequence[Line] = ()

    def show(self, lines: Sequence[Line]) -> None:
        if lines != self._lines:
            self._lines = lines
            self.display = bool(lines)
            self.refresh(layout=True)

    def _rows(self, width: int) -> list[Strip]:
        return [row for line in self._lines for row in wrap(styled(line), width)]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def render_line(self, y: int) -> Strip:
        rows = self._rows(self.size.width)
        return finish(self, rows[y] if y < len(rows) else Strip([]))


class Drawing(Widget):
    """Lines that depend on the room there is."""

    _draw: Callable[[int, int], Sequence[Line]] | None = None
    _drawn: tuple[Size, Sequence[Line]] | None = None

    def show(self, draw: Callable[[int, int], Sequence[Line]]) -> None:
        self._draw, self._drawn = draw, None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if self._drawn is None or self._drawn[0] != self.size:
            self._drawn = (self.size, self._draw(*self.size) if self._draw else ())
        lines = self._drawn[1]
        return finish(self, strip(lines[y] if y < len(lines) else ()))


def finish(widget: Widget, row: Strip) -> Strip:
    """The row at the widget's width and in its colours."""
    return row.adjust_cell_length(widget.size.width).apply_style(widget.rich_style)

"""A few lines of text that do not scroll."""

from collections.abc import Callable, Sequence

from rich.segment import Segment
from textual.geometry import Size

from widgets.canvas import Canvas
from widgets.lines import Line, Row, as_row, padded, styled, wrap


class Bar(Canvas):
    """One row, with a left and a right end. Changing it never lays the screen out again."""

    DEFAULT_CSS = "Bar { height: 1; }"

    _left: Line = ()
    _right: Line = ()

    def show(self, left: Line, right: Line = ()) -> None:
        if (left, right) != (self._left, self._right):
            self._left, self._right = left, right
            self.redraw()

    def draw(self, width: int, height: int) -> list[Row]:
        right = as_row([" ", *self._right] if self._right else [])
        return [padded(as_row(self._left), width - Segment.get_line_length(right)) + right]


class Notice(Canvas):
    """Wrapped lines, as high as they need. Hidden while there are none."""

    DEFAULT_CSS = "Notice { height: auto; display: none; }"

    _lines: Sequence[Line] = ()

    def show(self, lines: Sequence[Line]) -> None:
        if list(lines) != list(self._lines):
            self._lines = lines
            self.display = bool(lines)
            self.redraw()
            if not self.size.area or len(self.draw(*self.size)) != self.size.height:
                self.refresh(layout=True)

    def draw(self, width: int, height: int) -> list[Row]:
        return [row for line in self._lines for row in wrap(styled(line), width)]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.draw(width, 0))


class Drawing(Canvas):
    """Lines that depend on the room there is."""

    _source: Callable[[int, int], Sequence[Line]] | None = None

    def show(self, source: Callable[[int, int], Sequence[Line]]) -> None:
        self._source = source
        self.redraw()

    def draw(self, width: int, height: int) -> list[Row]:
        return [as_row(line) for line in self._source(width, height)] if self._source else []

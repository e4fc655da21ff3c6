"""A picture in block characters. A cell is four pixels in two colours, which keeps a diagram's lines apart."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from widgets.lines import Row
from widgets.sheet import indented

if TYPE_CHECKING:
    from PIL.Image import Image

_QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
# Shrinking thins a dark line to nearly nothing, so what is left of it is darkened.
_DARKER = [round(255 * (level / 255) ** 1.6) for level in range(256)] * 3


def _mean(pixels: list[bytes]) -> Color:
    return Color.from_rgb(*(sum(channel) / len(pixels) for channel in zip(*pixels, strict=True)))


def _cell(pixels: list[bytes]) -> Segment:
    levels = [sum(pixel) for pixel in pixels]
    dark = [2 * level < min(levels) + max(levels) for level in levels]
    ink = [pixel for pixel, is_dark in zip(pixels, dark, strict=True) if is_dark]
    paper = [pixel for pixel, is_dark in zip(pixels, dark, strict=True) if not is_dark]
    shape = _QUADRANTS[sum(is_dark << corner for corner, is_dark in enumerate(dark))]
    return Segment(shape, Style(color=_mean(ink or paper), bgcolor=_mean(paper)))


@dataclass(eq=False)
class Picture:
    """A passage. The image is RGB."""

    image: "Image"
    height: int = 14
    """The most rows."""
    indent: int = 0

    def rows(self, width: int) -> list[Row]:
        # A cell is about twice as tall as it is wide.
        scale = min((width - self.indent) / self.image.width, 2 * self.height / self.image.height, 1)
        across, down = max(1, round(self.image.width * scale)), max(1, round(self.image.height * scale / 2))
        data = self.image.resize((2 * across, 2 * down)).point(_DARKER).tobytes()

        def corners(x: int, y: int) -> list[bytes]:
            starts = (3 * ((2 * y + below) * 2 * across + 2 * x + right) for below in (0, 1) for right in (0, 1))
            return [data[start : start + 3] for start in starts]

        return indented([[_cell(corners(x, y)) for x in range(across)] for y in range(down)], self.indent)

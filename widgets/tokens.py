"""A sheet of tokens: sampled against context, shaded by probability, with a cursor on one token."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.style import Style

from widgets.lines import Line, Part, Row, as_row, restyled
from widgets.sheet import Paragraph, Passage, Sheet, Spot
from widgets.text import printable

_PASSAGE_TOKENS = 400
# Each shade differs in more than its colour.
_SHADES = ((0.9, "green"), (0.5, "yellow italic"), (0.1, "magenta underline"), (0.0, "red bold underline"))
LEGEND: Line = [
    ("context", "dim"),
    "  sampled p ",
    *(part for floor, style in _SHADES for part in ((f"≥{floor}" if floor else "<0.1", style), " ")),
]


class Token(NamedTuple):
    id: int
    text: str | None
    """None when the run does not record it."""
    special: bool = False
    logprob: float | None = None
    """None for context."""
    turn: int | None = None
    trained: bool | None = None
    """None when no turn of the episode was trained on, so that there is none to set apart."""

    @property
    def shown(self) -> str:
        if not self.text:
            return f"⟨{self.id}⟩"
        text = printable(self.text.replace("\r", "␍")).replace("\n", "↵").replace("\t", "→")
        return f"⟦{text}⟧" if self.special else text

    @property
    def probability(self) -> float:
        return math.exp(min(0.0, self.logprob or 0.0))

    @property
    def style(self) -> str:
        if self.logprob is None:
            return "dim"
        shade = next(style for floor, style in _SHADES if self.probability >= floor)
        return f"{shade} strike" if self.trained is False else shade


@dataclass(eq=False)
class _Stretch:
    first: int
    """The place of its first token among all of the sheet's."""
    tokens: Sequence[Token]
    cells: list[list[tuple[int, int]]] = field(default_factory=list)
    """For each row as last wrapped: each token's place, and the column at which it ends."""

    def rows(self, width: int) -> list[Row]:
        lines: list[list[Part]] = [[]]
        self.cells = [[]]
        column = 0
        for place, token in enumerate(self.tokens, self.first):
            shown = token.shown
            for piece in [shown] if cell_len(shown) <= width else chop_cells(shown, max(width, 2)):
                cells = cell_len(piece)
                if column and column + cells > width:
                    lines.append([])
                    self.cells.append([])
                    column = 0
                lines[-1].append((piece, token.style))
                self.cells[-1].append((place, column + cells))
                column += cells
        return [as_row(line) for line in lines]


class Tokens(Sheet):
    has_cursor = True

    def __init__(self, blocks: Sequence[tuple[Line, Sequence[Token], int]]) -> None:
        """Each block is a heading, the tokens under it, and how many come before them in their sequence."""
        passages: list[Passage] = []
        self._tokens: list[Token] = []
        self._numbers: list[int] = []
        for heading, tokens, before in blocks:
            passages += [Paragraph(heading)] if heading else []
            start = 0
            for end, token in enumerate(tokens, 1):
                if "\n" in (token.text or "") or end - start == _PASSAGE_TOKENS or end == len(tokens):
                    passages.append(_Stretch(len(self._tokens) + start, tokens[start:end]))
                    start = end
            self._tokens += tokens
            self._numbers += range(before + 1, before + len(tokens) + 1)
        super().__init__(passages)
        self._stretches = [(item.first, at) for at, item in enumerate(passages) if isinstance(item, _Stretch)]
        self._turns: dict[int, int] = {}
        for place, token in enumerate(self._tokens):
            if token.turn is not None:
                self._turns.setdefault(token.turn, place)
        self._unlikely = sorted(
            (place for place, token in enumerate(self._tokens) if token.logprob is not None),
            key=lambda place: self._tokens[place].probability,
        )
        self._rank = -1
        self._place = 0

    def _cells(self, spot: Spot) -> list[tuple[int, int]]:
        passage = self.passages[spot[0]]
        self.rows(spot[0])
        return passage.cells[spot[1]] if isinstance(passage, _Stretch) else []

    def select(self, place: int) -> None:
        if not self._tokens:
            return
        self._place = max(0, min(place, len(self._tokens) - 1))
        passage = self._stretches[bisect_right(self._stretches, self._place, key=lambda pair: pair[0]) - 1][1]
        rows = range(len(self.rows(passage)))
        self.cursor = next((passage, row) for row in rows if self._cells((passage, row))[-1][0] >= self._place)
        self.reveal()

    def step(self, tokens: int) -> None:
        self.select(self._place + tokens)

    def next_unlikely(self) -> None:
        """To the least likely sampled token, then the second least likely, and so on."""
        if self._unlikely:
            self._rank = (self._rank + 1) % len(self._unlikely)
            self.select(self._unlikely[self._rank])

    def resize(self, width: int, height: int) -> None:
        rewrapped = width != self.width
        super().resize(width, height)
        if rewrapped:
            self.select(self._place)

    def point(self, spot: Spot, column: int = 0) -> None:
        super().point(spot)
        if cells := self._cells(spot):
            self._place = next((place for place, end in cells if column < end), cells[-1][0])

    def row(self, spot: Spot) -> Row:
        row = super().row(spot).copy()
        for part, (place, _) in enumerate(self._cells(spot)):
            if place == self._place:
                row[part : part + 1] = restyled([row[part]], Style(reverse=True))
        return row

    @property
    def turn(self) -> int | None:
        return max((turn for turn, place in self._turns.items() if place <= self._place), default=None)

    def go_to_turn(self, turn: int) -> bool:
        if turn in self._turns:
            self.select(self._turns[turn])
            self.top = self._shifted(self.cursor, -(self.height // 3))
            self._fill()
        return turn in self._turns

    def detail(self) -> Line:
        if not self._tokens:
            return ()
        token = self._tokens[self._place]
        line: list[Part] = [f"#{self._numbers[self._place]} ", (f'"{token.shown}"', "bold"), f"  id {token.id}  "]
        if token.logprob is None:
            return [*line, "context, not in the loss"]
        use = "in the loss" if token.trained else "not in the loss"
        return [*line, f"log p {token.logprob:.3f}  p {token.probability:.3g}  sampled, {use}"]

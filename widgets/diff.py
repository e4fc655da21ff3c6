"""Two texts side by side, with the words that differ marked."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from rich.text import Text

from widgets.lines import Line, Row, as_row, padded, styled, wrap
from widgets.prose import pieces
from widgets.sheet import Passage
from widgets.text import printable

_WORD = re.compile(r"\w+\s*|[^\w\s]\s*|\s+")
# Matching takes more than quadratic time on repetitive text, which policies do produce.
_PIECE_CHARACTERS, _MATCHED_WORDS = 1200, 120


def _columns(left: Text, right: Text, width: int) -> list[Row]:
    half, rule = (width - 3) // 2, as_row([(" │ ", "dim")])
    pairs = zip_longest(wrap(left, half), wrap(right, half), fillvalue=Row())
    return [padded(one, half) + rule + other for one, other in pairs]


@dataclass(eq=False)
class Headings:
    left: Line
    right: Line

    def rows(self, width: int) -> list[Row]:
        return _columns(styled(self.left), styled(self.right), width)


@dataclass(eq=False, slots=True)
class _Pair:
    left: str
    right: str

    def rows(self, width: int) -> list[Row]:
        ours, theirs = _WORD.findall(printable(self.left)), _WORD.findall(printable(self.right))
        same = next((at for at, pair in enumerate(zip_longest(ours, theirs)) if pair[0] != pair[1]), len(ours))
        left, right = Text("".join(ours[:same])), Text("".join(ours[:same]))
        for start in range(same, max(len(ours), len(theirs)), _MATCHED_WORDS):
            one, other = ours[start : start + _MATCHED_WORDS], theirs[start : start + _MATCHED_WORDS]
            for change, a, a_end, b, b_end in SequenceMatcher(None, one, other, autojunk=False).get_opcodes():
                left.append("".join(one[a:a_end]), "" if change == "equal" else "yellow underline")
                right.append("".join(other[b:b_end]), "" if change == "equal" else "cyan underline")
        return _columns(left, right, width)


def side_by_side(left: str, right: str) -> list[Passage]:
    pairs = zip_longest(pieces(left, _PIECE_CHARACTERS), pieces(right, _PIECE_CHARACTERS), fillvalue="")
    return [_Pair(one, other) for one, other in pairs]

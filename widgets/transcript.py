"""A sheet of sections that fold: the messages of an episode, or the files of a workspace."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from widgets.lines import Line, count
from widgets.prose import Prose, prose
from widgets.sheet import Paragraph, Passage, Sheet

_LONG_LINES, _LONG_CHARACTERS = 14, 1200
_PREVIEW_LINES, _PREVIEW_CHARACTERS = 5, 300


@dataclass
class Section:
    heading: Line
    text: str = ""
    language: str | None = None
    style: str = ""
    indent: int = 0
    hidden: bool = False
    """Folded down to its heading at first."""
    clipped: bool = False
    """Folded down to its first lines at first, if it is long."""
    turn: int | None = None
    picture: Passage | None = None
    """Shown under the heading."""


class _Fold:
    """A section in both its forms."""

    def __init__(self, section: Section, marked: Sequence[str]) -> None:
        text, indent = section.text, section.indent
        lines = text.count("\n") + 1
        long = lines > _LONG_LINES or len(text) > _LONG_CHARACTERS
        self.turn = section.turn
        self.foldable = bool(text) and (section.hidden or (section.clipped and long))
        self.folded = self.foldable and not any(word.lower() in text.lower() for word in marked)
        body = prose(text, language=section.language, style=section.style, marked=marked, indent=indent + 1)
        heading = [Paragraph(["▾ " * self.foldable, *section.heading], indent)] if section.heading or not text else []
        self.open: list[Passage] = [*heading, *body * bool(text), *filter(None, [section.picture])]
        self.closed: list[Passage] = []
        if self.foldable:
            size = count(lines, "line") if len(text) < 200 * lines else count(len(text), "character")
            self.closed.append(Paragraph(["▸ ", *section.heading, (f"  {size}", "dim")], indent))
        if self.foldable and not section.hidden:
            start = "\n".join(text[:_PREVIEW_CHARACTERS].split("\n")[:_PREVIEW_LINES])
            self.closed += prose(f"{start} …", language=section.language, style=section.style, indent=indent + 1)


class Transcript(Sheet):
    has_cursor = True

    def __init__(self, sections: Sequence[Section], marked: Sequence[str] = ()) -> None:
        """Text in `marked` is unfolded and highlighted, and the cursor starts on the first."""
        super().__init__()
        self._folds = [_Fold(section, marked) for section in sections or [Section([])]]
        self._starts: list[int] = []
        self._arrange()
        self._sought = next(self._holding(marked), None) if marked else None

    def _holding(self, marked: Sequence[str]) -> Iterator[int]:
        for position, passage in enumerate(self.passages):
            if isinstance(passage, Prose) and any(word.lower() in passage.text.lower() for word in marked):
                yield position

    def resize(self, width: int, height: int) -> None:
        super().resize(width, height)
        # Which row holds the text is known only once there is a width to wrap to.
        if self._sought is not None:
            rows = enumerate(self.rows(self._sought))
            marked = (row for row, drawn in rows if any(part.style and part.style.reverse for part in drawn))
            self.point((self._sought, next(marked, 0)))
            self._sought = None

    def _arrange(self) -> None:
        self.passages, self._starts = [], []
        for fold in self._folds:
            self._starts.append(len(self.passages))
            self.passages += fold.closed if fold.folded else fold.open

    def _fold_at(self, passage: int) -> int:
        return bisect_right(self._starts, passage) - 1

    @property
    def turn(self) -> int | None:
        return self._folds[self._fold_at(self.cursor[0])].turn

    def go_to_turn(self, turn: int) -> bool:
        for fold, start in zip(self._folds, self._starts, strict=True):
            if fold.turn == turn:
                self.jump(start)
                return True
        return False

    def toggle(self) -> bool:
        position = self._fold_at(self.cursor[0])
        fold = self._folds[position]
        if fold.foldable:
            fold.folded = not fold.folded
            self._arrange()
            self.cursor = (self._starts[position], 0)
            self.top = min(self.top, self.cursor)
        return fold.foldable

    def toggle_all(self) -> None:
        position, folded = self._fold_at(self.cursor[0]), not any(fold.folded for fold in self._folds)
        for fold in self._folds:
            fold.folded = folded and fold.foldable
        self._arrange()
        self.jump(self._starts[position])

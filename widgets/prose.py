"""Cuts text into passages, and highlights code and JSON."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rich.text import Text

from widgets.lines import Row, wrap
from widgets.sheet import Passage, indented
from widgets.text import printable

_PASSAGE_CHARACTERS = 2000
_FENCE = re.compile(r"^ {0,3}```([\w+#-]{1,20})[ \t]*\n(.*?)(?=\n {0,3}```|\Z)", re.MULTILINE | re.DOTALL)
_CODE_STYLES = (
    ("Token.Comment", "dim italic"),
    ("Token.Keyword", "magenta"),
    ("Token.Operator.Word", "magenta"),
    ("Token.Name.Tag", "blue"),
    ("Token.Name.Function", "blue"),
    ("Token.Name.Class", "blue"),
    ("Token.Name.Builtin", "cyan"),
    ("Token.Literal.String", "green"),
    ("Token.Literal.Number", "cyan"),
    ("Token.Generic.Inserted", "green"),
    ("Token.Generic.Deleted", "red"),
)
# Other lexers are left out because some take exponential time on text that is not in their language.
_LANGUAGES = {
    **dict.fromkeys(("python", "py", "python3"), "python"),
    **dict.fromkeys(("json", "jsonl"), "json"),
    **dict.fromkeys(("bash", "sh", "shell"), "bash"),
    **dict.fromkeys(("yaml", "yml"), "yaml"),
    **dict.fromkeys(("javascript", "js", "typescript", "ts"), "typescript"),
    **dict.fromkeys(("c", "h", "cpp", "c++"), "cpp"),
    **dict.fromkeys(("rust", "rs"), "rust"),
    **{name: name for name in ("sql", "diff", "toml", "go", "xml")},
}


@lru_cache(maxsize=64)
def lexer(language: str) -> Any:
    """Slow the first time for each language, so build sheets off the UI thread."""
    if language.lower() not in _LANGUAGES:
        return None
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(_LANGUAGES[language.lower()])


@lru_cache(maxsize=256)
def _code_style(kind: object) -> str:
    return next((style for prefix, style in _CODE_STYLES if str(kind).startswith(prefix)), "")


@dataclass(eq=False, slots=True)
class Prose:
    text: str
    style: str = ""
    lexer: Any = None
    marked: Sequence[str] = ()
    indent: int = 0

    def rows(self, width: int) -> list[Row]:
        text = Text(printable(self.text))
        text.stylize(self.style)
        if self.lexer:
            for start, kind, value in self.lexer.get_tokens_unprocessed(text.plain):
                if style := _code_style(kind):
                    text.stylize(style, start, start + len(value))
        if self.marked:
            text.highlight_words(self.marked, "reverse", case_sensitive=False)
        return indented(wrap(text, width - self.indent), self.indent)


def pieces(text: str, size: int = _PASSAGE_CHARACTERS) -> Iterator[str]:
    """Cut at a line end where there is one, else at a space."""
    start = 0
    while len(text) - start > size:
        limit = start + size
        if (end := text.rfind("\n", start, limit)) >= 0:
            yield text[start:end].removesuffix("\r")
            start = end + 1
        else:
            end = text.rfind(" ", start, limit) + 1 or limit
            yield text[start:end]
            start = end
    yield text[start:]


def _stretches(text: str, language: str | None) -> Iterator[tuple[str, str | None]]:
    """Prose and fenced code, in turn."""
    start = 0
    if language is None and "```" in text:
        for fence in _FENCE.finditer(text):
            yield text[start : fence.start(2) - 1], None
            yield fence[2], fence[1]
            start = fence.end() + 1
    if start == 0 or start < len(text):
        yield text[start:], language


def prose(
    text: str, *, language: str | None = None, style: str = "", marked: Sequence[str] = (), indent: int = 0
) -> list[Passage]:
    return [
        Prose(piece, style, lexer(name) if name else None, marked, indent)
        for stretch, name in _stretches(text, language)
        for piece in pieces(stretch)
    ]

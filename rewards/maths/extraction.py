"""Where a reply states its final answer."""

import re

from rewards.maths.quantities import SCALES, UNITS
from rewards.text import last_block

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_HASHES = re.compile(r"(?<!#)####(?!#)[ \t]*\n?([^\n]*)")
_HEADING = re.compile(r"\W{0,4}(?:\d+[.):]\**\s+\**)?[^\W\d_]{2}")
_NUMBER = re.compile(
    r"""(?:(?<![\w)\]}%])[-−](?:\\?[$€£])?)?            # A minus after an operand is a subtraction.
    (?: \\[dt]?frac\{-?\d+\}\{\d+\}
      | (?:\d{1,3}(?:(?:,|\{,\}|,\\!)\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d+|(?:[ ]\d+)?/\d+|\^-?\d+)?
      | (?<![\w.])\.\d+
    )(?:[ ]?\\?%)?""",
    re.VERBOSE,
)
_NEXT_WORD = re.compile(r" ?([a-zA-Z]+|°)(?![\w/^²³])")
_INLINE_MATHS = re.compile(r"\$([^$\n]{1,200})\$|\\\(([^\n]{1,200}?)\\\)|\\\[(.{1,200}?)\\\]", re.DOTALL)
_PROSE = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{3}|[^\x00-\u2e7f]")
_STRUCTURE = re.compile(r"[\\^√π]|^[(\[].*,.*[)\]]\.?$")
_UNMARKED_FORMULA = re.compile(r"\\(?:sqrt|pi|[dt]?frac)|[√π]|\^\{")
# The last number lies near the last digit, so a long reply need not be searched from its start.
_WINDOW = 400


def final_answer(text: str) -> str | None:
    """The last answer tag, box or `####` line, else the last number."""
    marked = marked_answer(text)
    return last_number(text) if marked is None else marked


def marked_answer(text: str) -> str | None:
    """None if nothing is marked as the answer; empty if the last mark is empty or was cut off."""
    marks = [mark for mark in (_last_tag(text), _last_box(text), _last_hashes(text)) if mark]
    return max(marks)[1].strip() if marks else None


def _last_tag(text: str) -> tuple[int, str] | None:
    span = last_block(text, "answer")
    return span and (span[0], text[span[0] : span[1]])


def _last_box(text: str) -> tuple[int, str] | None:
    if not (boxes := list(_BOX.finditer(text))):
        return None
    start = boxes[-1].end()
    if not text.startswith("{", start):
        return start, re.split(r"[\s$]", text[start:], maxsplit=1)[0]
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return start, text[start + 1 : brace.start()]
    return start, ""


def _last_hashes(text: str) -> tuple[int, str] | None:
    end = len(text.rstrip())
    for line in reversed(list(_HASHES.finditer(text))):
        is_heading = line.end() < end and _HEADING.match(line[1])
        if not is_heading:
            return line.start(), line[1].partition("</answer>")[0]
    return None


def numbers_in(text: str) -> list[str]:
    return [_with_unit(text, number) for number in _NUMBER.finditer(text)]


def last_number(text: str) -> str | None:
    """A number inside a formula is not an answer by itself: the 7 of `5\\sqrt{7}`, say. The formula is."""
    if len(text) <= _WINDOW and "\n" not in text and _STRUCTURE.search(text) and not _PROSE.search(text):
        return text
    last_digit = max(map(text.rfind, "0123456789"))
    if last_digit < 0:
        return None
    start = max(text.rfind("\n", 0, last_digit) + 1, last_digit - _WINDOW)
    if "\\" in text or "^" in text:
        for formula in _INLINE_MATHS.finditer(text, max(0, last_digit - 50 * _WINDOW), last_digit + _WINDOW):
            content = formula[formula.lastindex or 0].strip()
            if formula.start() < last_digit < formula.end() and _STRUCTURE.search(content):
                return content
    word = text[start : last_digit + 1].split()[-1] + text[last_digit : last_digit + _WINDOW].split()[0][1:]
    if _UNMARKED_FORMULA.search(word):
        return word.rpartition("=")[2].rstrip(".,;")
    *_, number = _NUMBER.finditer(text, start)
    return _with_unit(text, number)


def _with_unit(text: str, number: re.Match[str]) -> str:
    word = _NEXT_WORD.match(text, number.end())
    if word and word[1] != "in" and (word[1].lower() in UNITS or word[1].lower() in SCALES):
        return number[0] + word[0]
    return number[0]

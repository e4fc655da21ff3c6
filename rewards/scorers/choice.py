"""The `choice` scorer."""

import re
import string
from typing import Literal

from pydantic import Field

from rewards.errors import RewardError, shorten
from rewards.maths.extraction import marked_answer
from rewards.scorers.base import TextScorer
from rewards.submission import Submission
from rewards.text import UNCLOSED, accepted_answers, visible_text
from rewards.verdict import Score

_DRESSING = re.compile(r"\\(?:text|mathrm|mathbf)\w*|\\[()]|[*${}]")
_STATED = re.compile(r"\b(?:answer|choice|option)\b(?: is\b:?| ?:)[ \n]{0,3}(?:option |choice )?", re.IGNORECASE)
# A capital A or I before a word is English, unless the word joins options or starts a reason.
_LETTER = re.compile(r"(?<![\w'’.-])(?:[B-HJ-Z]|[AI](?! (?!(?:or|and|because|since|as|is)\b)[a-z]))(?![\w'’-])")
_RULED_OUT = re.compile(r"(?:\bnot|n't) (?:option )?\(?[A-Z]\b\)?")
_LABELLED = re.compile(r"\(?([A-Z])[).:] ")
_LABEL = re.compile(r"(?<![\w.])([A-Z])(?:[):]|\. )|\b(?:or|and) \(?([A-Z])\b")


class Choice(TextScorer):
    """The response picks one option, and it is the right one."""

    scorer: Literal["choice"] = Field(description="The response picks the right option of a multiple-choice task.")
    choices_field: str = Field("choices", description="The task's field that lists the options, if it has one.")

    def grade(self, submission: Submission) -> Score:
        options = self._options(submission)
        right = _right_letters(submission, options)
        if (text := visible_text(submission)) is None:
            return Score(0.0, UNCLOSED)
        picked = _picked(text, options)
        if len(picked) != 1:
            return Score(0.0, "picks several options" if picked else "picks no option", ", ".join(picked) or None)
        if picked[0] in right:
            return Score(1.0, f"{picked[0]} is right", picked[0])
        return Score(0.0, f"{picked[0]} is not {right[0]}", picked[0])

    def _options(self, task: Submission) -> dict[str, str]:
        listed = task.fields.get(self.choices_field)
        texts = listed if isinstance(listed, list) else []
        return {letter: _plain(str(text)) for letter, text in zip(string.ascii_uppercase, texts, strict=False)}

    def right_answer(self, task: Submission) -> str:
        return _right_letters(task, self._options(task))[0]

    def every_option(self, task: Submission) -> str:
        return ", ".join(dict.fromkeys([self.right_answer(task), *(self._options(task) or "ABCD")]))


def _plain(text: str) -> str:
    return _DRESSING.sub("", text).strip().removesuffix(".").casefold()


def _letter(text: str, options: dict[str, str]) -> str | None:
    """The option that the text names and no more: by its letter, or by its own words."""
    plain = _plain(text)
    letter = plain.strip("()[]: ").upper()
    if len(letter) == 1 and letter in (options or string.ascii_uppercase):
        return letter
    return next((letter for letter, option in options.items() if option == plain), None)


def _right_letters(task: Submission, options: dict[str, str]) -> list[str]:
    if type(task.reference) is int and 0 <= task.reference < (len(options) or 26):
        return [string.ascii_uppercase[task.reference]]
    letters = [letter for text in accepted_answers(task.reference) if (letter := _letter(text, options))]
    if not letters:
        raise RewardError(
            f'the reference "{shorten(str(task.reference))}" is not an option. Give its letter, its index or its text.'
        )
    return letters


def _picked(text: str, options: dict[str, str]) -> list[str]:
    marked = marked_answer(text)
    text = _DRESSING.sub("", text if marked is None else marked).strip()
    text = _RULED_OUT.sub("", text)
    if stated := list(_STATED.finditer(text)):
        text = text[stated[-1].end() :].partition("\n")[0]
    if letter := _letter(text, options):
        return [letter]
    if _LABELLED.match(text):
        # The option's own words follow, and may hold capitals: "B) vitamin C".
        found = [first or second for first, second in _LABEL.findall(text)]
    elif stated:
        sentence = re.split(r"\. |,? (?:because|since|as|not|which) ", text, maxsplit=1)[0]
        found = [letter] if (letter := _letter(sentence, options)) else _LETTER.findall(sentence)
    else:
        found = _LETTER.findall(text) or [each for each in [_letter(text.rpartition("\n")[2], options)] if each]
    return [letter for letter in dict.fromkeys(found) if not options or letter in options]

"""The `f1` scorer."""

import re
import unicodedata
from collections import Counter
from typing import Literal

from pydantic import Field

from rewards.errors import shorten
from rewards.scorers.base import TextScorer
from rewards.submission import Submission
from rewards.text import UNCLOSED, accepted_answers, tagged_answer, visible_text
from rewards.verdict import Score

ARTICLES = ("a", "an", "the")
# A number keeps its sign and point. Chinese and Japanese have no spaces, so each character is a token.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"(?:(?<!\w)-)?(?:\d+(?:\.\d+)+|\d+(?![^\W{_UNSPACED}]))|[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_JOINER = re.compile(r"(?<=\d),(?=\d{3})|(?<=\w)['’](?=\w)|(?<=\b[^\W\d])\.(?=[^\W\d]\b)")


class F1(TextScorer):
    """The harmonic mean of precision and recall over words, counting repeats."""

    scorer: Literal["f1"] = Field(description="The overlap between the answer's words and the reference's.")

    def grade(self, submission: Submission) -> Score:
        references = accepted_answers(submission.reference)
        if (text := visible_text(submission)) is None:
            return Score(0.0, UNCLOSED)
        answer = tagged_answer(text)
        given = _tokens(answer)
        scores = []
        for wanted in map(_tokens, references):
            shared = (given & wanted).total()
            reason = f"{shared} words are shared, of {given.total()} given and {wanted.total()} wanted"
            scores.append((2 * shared / (given.total() + wanted.total()), reason))
        return Score(*max(scores), shorten(answer))

    def right_answer(self, task: Submission) -> str:
        return accepted_answers(task.reference)[0]

    def every_option(self, task: Submission) -> str:
        return f"yes or no or {self.right_answer(task)} or none"


def _tokens(text: str) -> Counter[str]:
    """Articles and punctuation are dropped, unless they are all there is."""
    text = unicodedata.normalize("NFKC", text).casefold()
    words = _TOKEN.findall(_JOINER.sub("", text))
    return Counter([word for word in words if word not in ARTICLES] or words or text.split())

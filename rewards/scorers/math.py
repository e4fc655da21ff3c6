"""The `math` scorer."""

from __future__ import annotations

import asyncio
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.errors import RewardError, TimeLimitError, shorten
from rewards.maths.equality import Comparison
from rewards.maths.extraction import final_answer, marked_answer
from rewards.scorers.base import INLINE_CHARACTERS, Scorer
from rewards.submission import Submission
from rewards.text import UNCLOSED, accepted_answers, visible_text
from rewards.verdict import Score

if TYPE_CHECKING:
    from rewards.context import Context

LONGEST_ANSWER = 1000
# Matching the members of two lists is quadratic, so long answers go to a worker, unless they are one number.
LONGEST_INLINE_ANSWER = 200


class _NeedsAlgebraError(Exception):
    pass


def _defer(answer: str, reference: str, tolerance: float) -> bool:
    raise _NeedsAlgebraError


class Math(Scorer):
    """The final answer has the reference's value."""

    scorer: Literal["math"] = Field(description="The final answer has the reference's value.")
    tolerance: float = Field(0.0, ge=0, lt=1, description="The relative error allowed in a number.")
    timeout: float = Field(5, gt=0, description="Seconds of algebra for one answer, after which it counts as wrong.")

    async def score(self, submission: Submission, context: Context) -> Score:
        references = _references(submission)
        if (text := visible_text(submission)) is None:
            return Score(0.0, UNCLOSED)
        answer = final_answer(text) if len(text) <= INLINE_CHARACTERS else await asyncio.to_thread(final_answer, text)
        if not answer:
            return Score(0.0, "no final answer was found")
        shown = shorten(answer)
        if len(answer) > LONGEST_ANSWER and answer not in references:
            return Score(0.0, f"the answer is longer than {LONGEST_ANSWER} characters", shown)
        try:
            for reference in references:
                if answer == reference or await self._equal(answer, reference, context):
                    return Score(1.0, f"{shown} equals {shorten(reference)}", shown)
        except TimeLimitError:
            # The policy chose this answer. Left unscored, it would be a way out of a low reward.
            return Score(0.0, f"{shown} could not be evaluated within {self.timeout:g} s", shown)
        return Score(0.0, f"{shown} is not {shorten(references[0])}", shown)

    async def _equal(self, answer: str, reference: str, context: Context) -> bool:
        if len(answer) <= LONGEST_INLINE_ANSWER or answer.replace(".", "", 1).isdecimal():
            try:
                return Comparison(_defer, self.tolerance).equal(answer, reference)
            except _NeedsAlgebraError:
                pass
        function = "rewards.maths.algebra:equal"
        return bool(await context.offload(function, answer, reference, self.tolerance, timeout=self.timeout))

    def right_answer(self, task: Submission) -> str:
        return f"\\boxed{{{_references(task)[0]}}}"

    def every_option(self, task: Submission) -> str:
        return f"\\boxed{{0, 1, 2, {_references(task)[0]}}}"


def _references(submission: Submission) -> list[str]:
    """A worked solution gives its marked answer. Anything else is read whole."""
    reference = submission.reference
    if isinstance(reference, float):
        reference = format(Decimal(repr(reference)), "f")
    references = []
    for text in accepted_answers(reference):
        marked = marked_answer(text)
        if marked == "":
            raise RewardError(f'the reference "{shorten(text)}" marks an empty answer. Correct the task.')
        references.append(marked or text.strip())
    return references

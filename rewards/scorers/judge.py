"""The `judge` scorer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.judging.replies import read_verdict
from rewards.judging.transcript import episode_view, task_view
from rewards.scorers.model_judge import ModelJudge
from rewards.submission import Submission
from rewards.verdict import Score

if TYPE_CHECKING:
    from rewards.context import Context


class Judge(ModelJudge):
    """A language model rates each episode by a rubric."""

    scorer: Literal["judge"] = Field(description="A language model rates the episode by your rubric.")
    rubric: str = Field(min_length=1, description="What makes an episode good or bad, in plain words.")
    show_reference: bool = Field(True, description="Show the judge the task's reference, where it has one.")

    async def score(self, submission: Submission, context: Context) -> Score:
        instructions = (
            f"Rate an agent's attempt at a task by this rubric.\n\n{self.rubric}\n\n"
            'Reply with one JSON object: {"explanation": "<a sentence or two>", "score": <number>}. '
            f"The score runs from {self.low:g} (worst) to {self.high:g} (best)."
        )
        material = {"task": task_view(submission), **episode_view(submission)}
        if self.show_reference and submission.reference is not None:
            material["reference_answer"] = submission.reference
        return await self.consult(instructions, material, lambda text: read_verdict(text, self.low, self.high), context)

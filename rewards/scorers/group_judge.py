"""The `group_judge` scorer, after the idea of RULER in OpenPipe's ART."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.judging.replies import read_ranking
from rewards.judging.transcript import episode_view, task_view
from rewards.scorers.model_judge import ModelJudge
from rewards.submission import Submission
from rewards.verdict import Score

if TYPE_CHECKING:
    from rewards.context import Context

RUBRIC = (
    "What counts most is whether the task was done: any attempt that did it ranks well above any that did not. "
    "Among those that did, prefer the one that wasted less. Among the others, prefer the one that got further. "
    "Give nearly equal attempts nearly equal scores."
)


class GroupJudge(ModelJudge):
    """A language model sees a group's episodes side by side, and needs no reference."""

    scorer: Literal["group_judge"] = Field(description="A language model ranks a group's episodes against each other.")
    rubric: str = Field(RUBRIC, min_length=1, description="What makes one episode better than another.")

    async def score(self, submission: Submission, context: Context) -> Score:
        return (await self.score_group([submission], context))[0]

    async def score_group(self, submissions: Sequence[Submission], context: Context) -> list[Score]:
        tasks = [task_view(each) for each in submissions]
        # An agent may write its own system prompt, with the time or its folder in it.
        one_task = all(task == tasks[0] for task in tasks)
        views = [
            ({} if one_task else {"task": task}) | episode_view(each)
            for task, each in zip(tasks, submissions, strict=True)
        ]
        texts = [json.dumps(view, default=str) for view in views]
        # Judges favour certain positions. Sorting by a hash of the whole group shuffles it, the same way each time,
        # which the cache needs. Equal episodes are shown once, so that they get equal scores.
        salt = json.dumps([tasks[0] if one_task else None, sorted(set(texts))], default=str)
        salt = hashlib.sha256(salt.encode()).hexdigest()
        shown = sorted(set(texts), key=lambda text: hashlib.sha256((salt + text).encode()).digest())
        attempts = [{"id": number} | json.loads(text) for number, text in enumerate(shown, start=1)]
        instructions = (
            f"Compare an agent's attempts at one task, and score each relative to the others.\n\n{self.rubric}\n\n"
            'Reply with one JSON object: {"scores": [{"id": <id>, "explanation": "<a sentence>", "score": <number>}]}, '
            f"with one entry for each attempt. Scores run from {self.low:g} (worst) to {self.high:g} (best)."
        )
        material = ({"task": tasks[0]} if one_task else {}) | {"attempts": attempts}
        scores = await self.consult(
            instructions, material, lambda reply: read_ranking(reply, len(shown), self.low, self.high), context
        )
        return [scores[shown.index(text)] for text in texts]

"""The `environment` scorer."""

from typing import Literal

from pydantic import Field

from rewards.errors import RewardError
from rewards.scorers.base import TextScorer
from rewards.submission import Submission
from rewards.verdict import Score

_SHOWN_STEPS = 24
_SHOWN_CHARACTERS = 400


class Environment(TextScorer):
    """The score that the environment gave while the episode was played."""

    scorer: Literal["environment"] = Field(description="The environment's own score, for agents that play in one.")

    def grade(self, submission: Submission) -> Score:
        if (played := submission.environment) is None:
            raise RewardError("it was not played in an environment, and its agent reported no reward.")
        rewards = played["rewards"]
        reason = f"{'ended' if played['done'] else 'cut off'} after {len(rewards)} step{'s' * (len(rewards) != 1)}"
        if any(rewards):
            shown = ", ".join(f"{reward:g}" for reward in rewards[-_SHOWN_STEPS:])
            reason += f", rewarded {'…, ' * (len(rewards) > _SHOWN_STEPS)}{shown}"
        last = played["last"].strip()[:_SHOWN_CHARACTERS]
        return Score(played["score"], f"{reason}. It last said: {last}" if last else reason)

"""Rewards to advantages. Training and the Reward lab share this, and on complete groups it equals ms-swift's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_EPSILON = 1e-4


@dataclass(frozen=True)
class Estimator:
    """ms-swift's `advantage_estimator` and `scale_rewards`."""

    baseline: Literal["grpo", "rloo", "reinforce_plus_plus"] = "grpo"
    scale: Literal["group", "batch", "none"] = "group"


def _deviation(values: Sequence[float]) -> float:
    if len(values) < 2:
        return 0.0
    mean = math.fsum(values) / len(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def _centred(rewards: list[float], estimator: Estimator) -> list[float]:
    # Equal rewards must give exact zeros, which subtracting a rounded mean does not.
    if len(set(rewards)) < 2:
        return [0.0] * len(rewards)
    mean = math.fsum(rewards) / len(rewards)
    leave_one_out = len(rewards) / (len(rewards) - 1) if estimator.baseline == "rloo" else 1.0
    return [(reward - mean) * leave_one_out for reward in rewards]


def advantages(groups: Sequence[Sequence[float | None]], estimator: Estimator) -> list[list[float | None]]:
    """The advantage of each episode in one step's groups. An unscored episode has none and is in no baseline."""
    scored = [[reward for reward in group if reward is not None] for group in groups]
    centred = [_centred(rewards, estimator) for rewards in scored]
    spread_of = centred if estimator.baseline == "reinforce_plus_plus" else scored
    if estimator.scale == "none":
        scales = [1.0] * len(groups)
    elif estimator.scale == "batch":
        scales = [_deviation([value for values in spread_of for value in values]) + _EPSILON] * len(groups)
    else:
        scales = [_deviation(values) + _EPSILON for values in spread_of]
    result: list[list[float | None]] = []
    for group, values, scale in zip(groups, centred, scales, strict=True):
        remaining = iter(values)
        result.append([None if reward is None else next(remaining) / scale for reward in group])
    return result

"""The metrics that ms-swift and TRL log through the Transformers trainer."""

import re
from collections.abc import Mapping
from typing import Any

from workbench.runs.formats.reader import Measures
from workbench.runs.formats.rollouts import renamed

_NAMES = {
    "completions/mean_length": "tokens",
    "completion_length": "tokens",
    "completions/clipped_ratio": "truncated",
    "num_turns": "turns",
    "entropy/mean": "entropy",
    "clip_ratio/region_mean": "clipped",
    "cispo_clip_ratio": "clipped",
    "sampling/sampling_logp_difference/mean": "mismatch",
}
_COMPONENT = re.compile(r"rewards/(?!.*/std$)(.+?)(?:/mean)?")


def measures(step: int, row: Mapping[str, Any]) -> Measures:
    held_out = any(name.startswith("eval_") for name in row)
    values = {name.removeprefix("eval_"): value for name, value in row.items() if name != "step"}
    components = {name: f"components/{match[1]}" for name in values if (match := _COMPONENT.fullmatch(name))}
    metrics = {} if "train_runtime" in row else renamed(values, _NAMES | components)
    if (flat := metrics.pop("frac_reward_zero_std", None)) is not None:
        metrics["useful_groups"] = 1 - flat
    return "validation" if held_out else "train", step, metrics

"""Scorers, their composition and a sandbox: a library that is usable by itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rewards.composition import Composition
    from rewards.config import RewardConfig
    from rewards.errors import RewardError
    from rewards.reward import Reward
    from rewards.submission import Submission
    from rewards.verdict import ComponentResult, JudgeUsage, Verdict

__all__ = [
    "ComponentResult",
    "Composition",
    "JudgeUsage",
    "Reward",
    "RewardConfig",
    "RewardError",
    "Submission",
    "Verdict",
]

_MODULES = {
    "ComponentResult": "verdict",
    "Composition": "composition",
    "JudgeUsage": "verdict",
    "Reward": "reward",
    "RewardConfig": "config",
    "RewardError": "errors",
    "Submission": "submission",
    "Verdict": "verdict",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"rewards.{_MODULES[name]}"), name)

"""What can go wrong with a reward, and how it is worded."""

from collections.abc import Iterable
from difflib import get_close_matches


class RewardError(Exception):
    """A reward cannot give a score. The message is written for the user."""


class TimeLimitError(RewardError):
    """A call ran out of time, and its process was killed."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a misspelt name, with the nearest valid one."""
    choices = list(known)
    nearest = get_close_matches(name, choices, n=1)
    hint = f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(choices)}."
    return f'unknown {kind} "{name}". {hint}'


def shorten(text: str, limit: int = 120) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"

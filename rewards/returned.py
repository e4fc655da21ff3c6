"""Reading what the user's function, command or service gave as a score."""

import math
from typing import Any

from rewards.errors import shorten
from rewards.verdict import Score

LONGEST_EXPLANATION = 4000
LARGEST_SCORE = 1e30


def read_score(value: Any, source: str) -> Score:
    """A number, or a mapping with `score`, `explanation` and `extracted`. Anything else is a failure."""
    details = value if isinstance(value, dict) else {"score": value}
    if "score" not in details:
        return Score.failure(f'{source} returned {shorten(repr(value))}, which has no "score". Add that key.')
    score = details["score"]
    others = {key: each for key, each in details.items() if key not in ("score", "explanation", "extracted")}
    explanation = str(details.get("explanation") or ", ".join(f"{key}={each}" for key, each in others.items()))
    explanation = shorten(explanation, LONGEST_EXPLANATION)
    if score is None:
        return Score.failure(f"{source} gave no score" + (f": {explanation}" if explanation else ""))
    if not is_finite_number(score):
        return Score.failure(f"{source} returned {shorten(repr(score))}. A score must be a finite number.")
    if abs(score) > LARGEST_SCORE:
        return Score.failure(f"{source} returned {score:g}, which is too large to compute with. Scale it down.")
    extracted = details.get("extracted")
    return Score(float(score), explanation, None if extracted is None else shorten(str(extracted), 500))


def is_finite_number(value: Any) -> bool:
    try:
        return isinstance(value, int | float) and math.isfinite(value)
    except OverflowError:
        return False

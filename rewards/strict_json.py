"""JSON read without repair, and compared by JSON's types rather than Python's."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from rewards.errors import RewardError, shorten


def loads(text: str, number: Callable[[str], Any] = Decimal) -> Any:
    """Raises ValueError, also for NaN and for a repeated key, which would let an answer say two things."""
    try:
        return json.loads(text, parse_float=number, parse_constant=_refuse, object_pairs_hook=_unique)
    except (RecursionError, ArithmeticError):
        raise ValueError("it is nested too deeply, or has a number out of range") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


def read_reference(reference: Any) -> Any:
    """A reference is JSON text, or the value itself."""
    if reference is None:
        raise RewardError("the task has no reference. Give it an answer, or use a scorer that needs none.")
    try:
        return loads(reference if isinstance(reference, str) else json.dumps(reference))
    except ValueError as error:
        raise RewardError(f"the reference is not valid JSON: {error}. Correct the task.") from None


def difference(given: Any, wanted: Any, path: str = "$") -> str | None:
    """The first place where two values differ. 1 equals 1.0, and neither equals true."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        if missing := wanted.keys() - given.keys():
            return f"{path}.{min(missing)} is missing"
        if extra := given.keys() - wanted.keys():
            return f"{path}.{shorten(min(extra))} is not wanted"
        pairs = [(given[key], wanted[key], f"{path}.{key}") for key in wanted]
    elif isinstance(given, list) and isinstance(wanted, list):
        if len(given) != len(wanted):
            return f"{path} has {len(given)} items instead of {len(wanted)}"
        pairs = [(given[index], wanted[index], f"{path}[{index}]") for index in range(len(wanted))]
    elif given == wanted and isinstance(given, bool) == isinstance(wanted, bool):
        return None
    else:
        return f"{path} is {_show(given)} instead of {_show(wanted)}"
    return next(filter(None, (difference(*pair) for pair in pairs)), None)


def _show(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    return shorten(str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False), 60)

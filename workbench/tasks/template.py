"""A prompt with {column} in it. Other braces are text, so `\\boxed{}` and JSON need no escaping."""

import json
import re
from collections.abc import Callable
from typing import Any

# Doubled braces escape. A LaTeX argument is text, so that \boxed{answer} never puts the reference in the prompt.
_PLACEHOLDER = re.compile(
    r"\{\{(?P<escaped>[^\W\d][\w .-]*)\}\}|(?P<command>\\[A-Za-z]+)?\{(?P<name>[^\W\d][\w .-]*)\}"
)


def placeholders(template: str) -> list[str]:
    """The columns that the template needs."""
    return [match["name"] for match in _PLACEHOLDER.finditer(template) if match["name"] and not match["command"]]


def _text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def fill(template: str, cell: Callable[[str], Any]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match["escaped"]:
            return f"{{{match['escaped']}}}"
        return match[0] if match["command"] else _text(cell(match["name"]))

    return _PLACEHOLDER.sub(replace, template)

"""A small reward for using the tool, which helps before the first answers come out right."""

import re
from typing import Any

# Paying for any call at all teaches calc(817), which gets a result and works nothing out.
CALCULATION = re.compile(r"calc\(\s*\d+\s*[-+*/]\s*\d+\s*\)")


def used_calculator(episode: dict[str, Any]) -> dict[str, Any]:
    first_reply = episode["messages"][episode["prompt_length"]]["content"]
    if call := CALCULATION.search(first_reply):
        return {"score": 1.0, "explanation": f"called {call[0]}"}
    return {"score": 0.0, "explanation": "the first reply has no call with two numbers and an operator"}

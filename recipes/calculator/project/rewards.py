"""A small reward for using the tool, which helps before the first answers come out right."""

from typing import Any


def used_calculator(episode: dict[str, Any]) -> dict[str, Any]:
    after_prompt = episode["messages"][episode["prompt_length"] :]
    results = [m["content"] for m in after_prompt if m["role"] == "user" and m["content"].startswith("Result:")]
    if results:
        return {"score": 1.0, "explanation": f"the calculator answered {results[0]!r}"}
    return {"score": 0.0, "explanation": "no call that the calculator could work out"}

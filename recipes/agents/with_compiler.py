"""An agent that lets the policy mend code that does not compile. It never runs the code: only the sandbox does."""

import ast
import re
from typing import Any

from openai import OpenAI

client = OpenAI()


def fault(reply: str) -> str | None:
    blocks = re.findall(r"```(?:python|py)?[ \t]*\r?\n(.*?)```", reply, re.DOTALL)
    if not blocks:
        return "There is no ```python block."
    try:
        for block in blocks:
            ast.parse(block)
    except (SyntaxError, ValueError, RecursionError) as error:
        return f"The code does not compile: {error}."
    return None


def solve(task: dict[str, Any]) -> None:
    messages = list(task["messages"])
    while True:
        reply = client.chat.completions.create(model="policy", messages=messages).choices[0].message.content or ""
        if (problem := fault(reply)) is None:
            return
        messages += [
            {"role": "assistant", "content": reply},
            {"role": "user", "content": f"{problem} Give the whole code again."},
        ]

"""An agent that offers the policy a calculator, as a tool in OpenAI's form."""

import json
from typing import Any

from openai import OpenAI
from tools import calculate

client = OpenAI()

TOOL = {
    "name": "calculate",
    "description": "Works out an expression of numbers, brackets and + - * / % **.",
    "parameters": {"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]},
}


def result(arguments: str) -> str:
    try:
        return str(calculate(str(json.loads(arguments)["expression"])))
    except (ValueError, LookupError, TypeError) as error:
        return f"Error: {error}"


def solve(task: dict[str, Any]) -> None:
    messages, tools = list(task["messages"]), [{"type": "function", "function": TOOL}]
    while True:
        reply = client.chat.completions.create(model="policy", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result(call.function.arguments)})

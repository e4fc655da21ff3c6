"""An agent that offers the policy a calculator, as a tool in OpenAI's form."""

import ast
import json
import math
import operator
from collections.abc import Callable
from typing import Any

from openai import OpenAI

client = OpenAI()

TOOL = {
    "name": "calculate",
    "description": "Works out an expression of numbers, brackets and + - * / % **.",
    "parameters": {"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]},
}
OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
}


def value(node: ast.expr) -> float:
    """The text is the model's, so it never meets eval(), and floats keep 9**9**9 from running for ever."""
    match node:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -value(operand)
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)](value(left), value(right))
    raise ValueError("use only numbers, brackets and + - * / % **")


def calculate(arguments: str) -> str:
    try:
        return f"{value(ast.parse(str(json.loads(arguments)['expression']).strip(), mode='eval').body):.15g}"
    except (SyntaxError, ValueError, ArithmeticError, LookupError, TypeError, RecursionError) as error:
        return f"Error: {error}"


def solve(task: dict[str, Any]) -> None:
    messages, tools = list(task["messages"]), [{"type": "function", "function": TOOL}]
    while True:
        reply = client.chat.completions.create(model="policy", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": calculate(call.function.arguments)})

"""An agent with one tool. The model writes calc(EXPRESSION), and is told the result."""

import ast
import operator
import re
from typing import Any

from openai import OpenAI

client = OpenAI()

SYSTEM = "Use calc() to answer."
EXAMPLE = [
    {"role": "user", "content": "What is 14 + 25?"},
    {"role": "assistant", "content": "calc(14 + 25)"},
    {"role": "user", "content": "Result: 39"},
    {"role": "assistant", "content": "Answer: 39"},
]
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def evaluate(node: ast.expr) -> float:
    """Arithmetic only: the text is the model's, so it never meets eval()."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        return float(OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right)))
    raise ValueError("not arithmetic")


def calculator(expression: str) -> str:
    try:
        return f"Result: {evaluate(ast.parse(expression.strip(), mode='eval').body):.12g}"
    except (SyntaxError, ValueError, ArithmeticError):
        return "Error: use numbers and + - * /"


def solve(task: dict[str, Any]) -> str:
    messages = [{"role": "system", "content": SYSTEM}, *EXAMPLE, *task["messages"]]
    while True:
        reply: str = client.chat.completions.create(model="policy", messages=messages).choices[0].message.content
        call = re.search(r"calc\((.*)\)", reply)
        if call is None:
            return reply
        messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": calculator(call[1])}]

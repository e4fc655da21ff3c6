"""The agent's tools, as plain functions."""

import ast
import math
import operator
from collections.abc import Callable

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


def calculate(expression: str) -> str:
    """Works out an expression.

    Args:
        expression: Numbers, brackets and + - * / % **.
    """
    try:
        return f"{value(ast.parse(expression.strip(), mode='eval').body):.15g}"
    except (SyntaxError, ValueError, ArithmeticError, RecursionError) as error:
        return f"Error: {error}"


TOOLS = [calculate]

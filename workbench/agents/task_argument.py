"""Recognises an agent's function that takes its task for the question's text, when it is a dict."""

import ast
import re
from pathlib import Path

from rewards.python_source import parse_python

_TEXT_KEYS = ("content", "text", "input", "prompt")
_DICT_AS_TEXT = re.compile(
    r"'dict' object has no attribute '(?P<attribute>\w+)'|TypeError.*(?:\bstr(?:ing)?\b.*\bdict\b|\bdict\b.*\bstr\b)"
)

Function = ast.FunctionDef | ast.AsyncFunctionDef


def explanation(function: str) -> str:
    return (
        f"{function}() gets the task as a dict, not as a string. "
        'Send task["messages"] to the model, or take the question from task["messages"][-1]["content"].'
    )


def _uses(function: Function, position: int, functions: dict[str, Function]) -> set[str]:
    """Whether a parameter is used as "text", as a "dict" or both, also by the file's functions that it is passed to."""
    parameters = [*function.args.posonlyargs, *function.args.args]
    if position >= len(parameters):
        return set()
    parameter, others = parameters[position], {name: each for name, each in functions.items() if each is not function}

    def is_it(node: ast.AST | None) -> bool:
        return isinstance(node, ast.Name) and node.id == parameter.arg

    uses = {"text"} if parameter.annotation and ast.unparse(parameter.annotation).strip("'") == "str" else set()
    for node in ast.walk(function):
        match node:
            case ast.Subscript(value=value, slice=ast.Constant(value=str())) if is_it(value):
                uses.add("dict")
            case ast.Attribute(value=value, attr=name) if is_it(value):
                uses.add("dict" if hasattr(dict, name) else "text")
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                if any(getattr(key, "value", None) in _TEXT_KEYS and is_it(value) for key, value in pairs):
                    uses.add("text")
            case ast.keyword(arg=name, value=value) if name in _TEXT_KEYS and is_it(value):
                uses.add("text")
            case ast.BinOp(left=left, op=ast.Add(), right=right) if is_it(left) or is_it(right):
                uses.add("text")
            case ast.Call(func=ast.Name(id=name), args=arguments) if name in others:
                for place, argument in enumerate(arguments):
                    uses |= _uses(others[name], place, others) if is_it(argument) else set()
    return uses


class TaskArgument:
    """How the function's code uses its argument. It is read once, and only ever explains a crash."""

    def __init__(self, file: Path, function: str) -> None:
        self._function = function
        try:
            functions = {node.name: node for node in parse_python(file.read_bytes()).body if isinstance(node, Function)}
        except (OSError, SyntaxError, ValueError):
            functions = {}  # Running it reports this.
        self._uses = _uses(functions[function], 0, functions) if function in functions else set()

    def explained(self, crash: str, output: str) -> str:
        """The crash, with its cause if that is a task taken for text."""
        seen = _DICT_AS_TEXT.search(crash)
        as_text = seen is not None and (not seen["attribute"] or hasattr(str, seen["attribute"]))
        # A crash while the file is imported has another cause.
        was_called = f", in {self._function}\n" in output
        if was_called and "dict" not in self._uses and (as_text or "text" in self._uses):
            return f"{crash.rstrip('.')}. {explanation(self._function)}"
        return crash

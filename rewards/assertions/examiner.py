"""Runs the assertions, with the candidate's functions at arm's length. It reads a plan and prints events as JSON."""

from __future__ import annotations

import ast
import json
import os
import random
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rewards.assertions import channel
else:
    import channel


def perform(operation: str, target: Any, *operands: Any) -> Any:
    """The candidate may call, iterate and use the public data of what a test passed it, and look no further."""
    if operation == "call":
        return channel.call(target, *operands)
    if operation in ("iter", "next", "bool", "len"):
        functions: dict[str, Any] = {"iter": iter, "next": next, "bool": bool, "len": len}
        return functions[operation](target)
    if operation in ("getattr", "setattr") and not isinstance(target, type | ModuleType | FunctionType):
        name = operands[0]
        if not name.startswith("_") and name in getattr(target, "__dict__", ()):
            return getattr(target, name) if operation == "getattr" else setattr(target, name, operands[1])
    raise AttributeError(f"{operation} is not available on the tests' {type(target).__name__}")


def execute(source: str, scope: dict[str, Any]) -> str | None:
    """Run one statement. If it is a plain assertion that fails, say what its left side was."""
    node = ast.parse(source).body[0]
    test = node.test if isinstance(node, ast.Assert) else None
    if not (isinstance(test, ast.Compare) and len(test.ops) == 1):
        exec(compile(source, "tests", "exec", dont_inherit=True), scope)
        return None
    found = scope["__found"] = eval(compile(ast.Expression(test.left), "tests", "eval"), scope)
    test.left = ast.copy_location(ast.Name("__found", ast.Load()), test)
    return None if eval(compile(ast.Expression(test), "tests", "eval"), scope) else f"got {repr(found)[:200]}"


def attempt(action: Callable[[], str | None], link: channel.Channel) -> str | None:
    """Why the action failed, or None."""
    try:
        fault = action()
    except BaseException as error:
        fault = "does not hold" if type(error) is AssertionError else f"raised {type(error).__name__}: {error}"[:300]
    # Checked apart from the exception, which a bare `except` in the test may have swallowed.
    return "the code ended its process" if link.broken else fault


def examine(plan: dict[str, Any], report: Callable[..., None]) -> None:
    link = channel.open_channel(perform)
    scope: dict[str, Any] = {"__name__": "tests"}
    random.seed(0)
    try:
        exec(compile(plan["prelude"], "setup", "exec", dont_inherit=True), scope)
    except Exception as error:
        report(event="invalid", fault=f"{type(error).__name__}: {error}")
        return
    link.ask("ready")
    report(event="ready")

    def load() -> None:
        module = link.ask("load", plan["module"], plan["sources"], plan["path"])
        stand_in = sys.modules[plan["module"]] = ModuleType(plan["module"])
        for name in plan["names"]:
            scope.pop(name, None)
            with suppress(AttributeError):
                scope[name] = vars(stand_in)[name] = getattr(module, name)

    if fault := attempt(load, link):
        report(event="stopped", fault=f"loading the code: {fault}")
        return
    for source, counted in plan["steps"]:
        fault = attempt(lambda source=source: execute(source, scope), link)  # type: ignore[misc]
        described = fault and f"{source.splitlines()[0][:160]}: {fault}"
        if counted:
            report(event="checked", fault=described)
        elif fault:
            report(event="stopped", fault=described)
        if link.broken or (fault and not counted):
            return


def main() -> None:
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    del sys.path[0]
    examine(json.loads(sys.stdin.readline()), lambda **event: print(json.dumps(event), file=events, flush=True))


if __name__ == "__main__":
    main()

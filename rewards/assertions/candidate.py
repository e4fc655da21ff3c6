"""Holds the model's code, and does with it what the examiner asks. Nothing in this process is trusted."""

from __future__ import annotations

import operator
import os
import sys
from contextlib import suppress
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rewards.assertions import channel
else:
    import channel


def load(name: str, sources: list[str], path: str | None) -> ModuleType:
    """As an imported module, so a demonstration under `if __name__ == "__main__"` does not run."""
    module = sys.modules[name] = ModuleType(name)
    for source in sources:
        exec(compile(source, f"{name}.py", "exec", dont_inherit=True), vars(module))
    if path:
        module.__file__ = path
        sys.path.insert(0, os.path.dirname(path))  # noqa: PTH120
        with open(path, "rb") as file:  # noqa: PTH123
            exec(compile(file.read(), f"{name}.py", "exec", dont_inherit=True), vars(module))
    return module


OPERATIONS: dict[str, Any] = {
    "ready": lambda: True,
    "load": load,
    "call": channel.call,
    "getitem": operator.getitem,
    "setitem": operator.setitem,
    "delitem": operator.delitem,
    "instancecheck": lambda kind, instance: isinstance(instance, kind),
} | {function.__name__: function for function in (getattr, setattr, iter, next, len, bool, str)}

if __name__ == "__main__":
    del sys.path[0]
    with suppress(channel.BrokenError):
        channel.open_channel(lambda operation, *operands: OPERATIONS[operation](*operands)).serve()

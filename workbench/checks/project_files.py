"""Finds where an agent opens a file of the project by a relative path, which from its workspace leads nowhere."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rewards.python_source import parse_python

_OPENERS = re.compile(r"open|connect|Path|listdir|create_engine|(?:read|load)\w*")
_DATABASE_URL = re.compile(r"^(?:file:|sqlite:///)|\?.*$")


class RelativePath(NamedTuple):
    source: Path
    line: int
    path: str


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _writes(call: ast.Call) -> bool:
    modes = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg == "mode")]
    return any(isinstance(mode, ast.Constant) and str(mode.value)[:1] in ("w", "x") for mode in modes)


def _in_source(source: Path, tree: ast.Module) -> Iterator[RelativePath]:
    nodes = list(ast.walk(tree))
    constants = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name)
    }

    def text(node: ast.AST) -> str:
        if isinstance(node, ast.FormattedValue):
            return text(node.value) or "\0"
        if isinstance(node, ast.JoinedStr):
            return "".join(map(text, node.values))
        node = constants.get(node.id, node) if isinstance(node, ast.Name) else node
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if any(_called(call) == "chdir" for call in calls):
        return
    # A name that is also joined to a folder, copied or written may well be in the workspace by then.
    joined = [node.right for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)]
    joined += [each for call in calls if re.match("join|copy|with_name", _called(call)) for each in call.args]
    joined += [call.args[0] for call in calls if call.args and _writes(call)]
    provided = {text(inner) for node in joined for inner in ast.walk(node)}
    for call in calls:
        if call.args and _OPENERS.fullmatch(_called(call)):
            path = _DATABASE_URL.sub("", text(call.args[0]))
            if path.strip("./") and not path.startswith(("/", "~")) and path not in provided:
                yield RelativePath(source, call.lineno, path)


def relative_paths(sources: list[Path], project: Path) -> list[RelativePath]:
    """Only paths that are written out in the code, and that name something in the project."""
    found: list[RelativePath] = []
    for source in sources:
        try:
            found += _in_source(source, parse_python(source.read_bytes()))
        except (OSError, SyntaxError, ValueError):
            continue  # Running the agent reports this.
    # Unlike Path.exists, this accepts any text.
    return [each for each in found if os.path.exists(project / each.path)]  # noqa: PTH110

"""Splits the text of a reply into reasoning, content and tool calls, with ms-swift's parser for the model's family."""

from __future__ import annotations

import json
import re
from typing import Any

OPEN, CLOSE = "<think>", "</think>"


def _opening_mark(parser: Any) -> str | None:
    """The tag with which the family begins a tool call, where it has one."""
    call = {"role": "tool_call", "content": json.dumps({"name": "probe", "arguments": {"key": "value"}})}
    mark = re.match(r"\s*(<[^>=]+[>=]|\[[A-Z_]+\]|Action:)", parser._format_tool_calls([call]))
    return mark.group(1) if mark else None


def _tool_calls(parser: Any, text: str, tools: list[Any]) -> list[dict[str, str]]:
    schema = {"tools": tools} if getattr(parser, "supports_tool_schema", False) else {}
    try:
        functions = parser.get_toolcall(text, **schema)
    except Exception:  # The parsers take their input on trust, and it is whatever the policy wrote.
        return []
    return [{"name": call.name, "arguments": call.arguments} for call in functions if _is_call(call)]


def _is_call(call: Any) -> bool:
    try:
        return isinstance(call.name, str) and isinstance(json.loads(call.arguments), dict)
    except (ValueError, TypeError, RecursionError):
        return False


def read_reply(text: str, *, thinking: bool, parser: Any, tools: list[Any]) -> dict[str, Any]:
    """`thinking` says that the prompt ended inside a think block."""
    reasoning = None
    if thinking or text.lstrip().startswith(OPEN):
        reasoning, _, text = text.lstrip().removeprefix(OPEN).partition(CLOSE)
        reasoning, text = reasoning.strip("\n"), text.lstrip("\n")
    if not tools:
        return {"reasoning": reasoning, "content": text, "tool_calls": [], "unparsed": False}
    mark = _opening_mark(parser)
    marked = mark is not None and mark in text
    # Where a family has a tag, its parser still falls back to "Action:" lines, which are the agent's own business.
    calls = _tool_calls(parser, text, tools) if marked or mark is None else []
    if calls:
        text = text.partition(mark)[0].rstrip("\n") if mark and marked else ""
    return {"reasoning": reasoning, "content": text, "tool_calls": calls, "unparsed": marked and not calls}

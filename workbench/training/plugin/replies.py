"""Splits the text of a reply into reasoning, content and tool calls, with ms-swift's parser for the model's family."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from typing import Any

OPEN, CLOSE = "<think>", "</think>"


def _example(parser: Any) -> str:
    """A tool call as the family writes it."""
    call = {"role": "tool_call", "content": json.dumps({"name": "probe", "arguments": {"key": "value"}})}
    return parser._format_tool_calls([call])


def _opening_mark(parser: Any) -> str | None:
    """The text with which the family begins a tool call, where that is fixed."""
    mark = re.match(r'\s*(<[^>=]+[>=]|\[[A-Z_]+\]|Action:|\{"name")', _example(parser))
    return mark.group(1) if mark else None


def _typed(value: Any, schema: Any) -> Any:
    """Families that write arguments as XML give each as text. The tool's schema says which are something else."""
    if not isinstance(value, str) or not isinstance(schema, dict):
        return value
    options = [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    kinds = str([option.get("type") or ("$ref" in option and "object") for option in options])
    if "string" in kinds or not any(kind in kinds for kind in ("integer", "number", "boolean", "array", "object")):
        return value
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return parse(value.strip())
    return value


def _tool_call(call: Any, tools: list[Any], as_text: bool) -> dict[str, str]:
    arguments = json.loads(call.arguments)
    if not isinstance(call.name, str) or not isinstance(arguments, dict):
        raise ValueError("not a call")
    for function in (tool.get("function", tool) for tool in tools):
        if as_text and function.get("name") == call.name:
            properties = (function.get("parameters") or {}).get("properties") or {}
            arguments = {name: _typed(value, properties.get(name)) for name, value in arguments.items()}
    return {"name": call.name, "arguments": json.dumps(arguments, ensure_ascii=False)}


def _tool_calls(parser: Any, text: str, tools: list[Any]) -> list[dict[str, str]]:
    schema = {"tools": tools} if getattr(parser, "supports_tool_schema", False) else {}
    as_text = '"value"' not in _example(parser)
    try:
        return [_tool_call(call, tools, as_text) for call in parser.get_toolcall(text, **schema)]
    except Exception:  # The parsers take their input on trust, and it is whatever the policy wrote.
        return []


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


def write_reply(reply: dict[str, Any], *, thinking: bool, parser: Any) -> str:
    """The text that `read_reply` would read as this message."""
    text, reasoning = reply["content"], reply.get("reasoning_content")
    if reasoning is not None:
        text = f"{OPEN}\n{reasoning}\n{CLOSE}\n\n{text}"
    if thinking:
        opened = text.lstrip().startswith(OPEN)
        text = text.lstrip().removeprefix(OPEN).lstrip("\n") if opened else f"\n{CLOSE}\n\n{text}"
    calls = [{"role": "tool_call", "content": json.dumps(call["function"])} for call in reply.get("tool_calls", ())]
    if not calls:
        return text
    return text + parser._add_tool_call_prefix(parser._format_tool_calls(calls), {"role": "assistant", "content": text})

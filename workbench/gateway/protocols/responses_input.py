"""The input items and tools of OpenAI's Responses protocol, as a chat template takes them."""

import json
from dataclasses import dataclass
from typing import Any

from workbench.gateway.calls import CallError
from workbench.gateway.protocols.exchange import Json, function_call, function_tool, objects, text_at

_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


@dataclass(frozen=True)
class Tool:
    name: str
    namespace: str | None
    free_text: bool
    """A custom tool. The policy sees a function with one argument, `input`."""
    function: Json


def _flat_name(namespace: Any, name: str) -> str:
    return f"{namespace}__{name}" if namespace else name


def read_tools(tools: Any, namespace: str | None = None) -> dict[str, Tool]:
    """By the name that the policy sees. Tools that OpenAI's servers would run, such as web search, are left out."""
    found: dict[str, Tool] = {}
    for tool in objects(tools, "tools"):
        if tool.get("type") == "namespace":
            found |= read_tools(tool.get("tools"), text_at(tool, "name"))
        elif tool.get("type") in ("function", "custom"):
            name, free_text = text_at(tool, "name"), tool["type"] == "custom"
            flat, parameters = _flat_name(namespace, name), _FREE_TEXT if free_text else tool.get("parameters")
            found[flat] = Tool(name, namespace, free_text, function_tool(flat, tool.get("description"), parameters))
    return found


def _call(item: Json) -> Json:
    name = _flat_name(item.get("namespace"), text_at(item, "name"))
    if item["type"] == "custom_tool_call":
        arguments = json.dumps({"input": text_at(item, "input")}, ensure_ascii=False)
        return function_call(item.get("call_id"), name, arguments)
    return function_call(item.get("call_id"), name, text_at(item, "arguments"))


def _reasoning(item: Json) -> str:
    parts = objects(item.get("content"), "content") or objects(item.get("summary"), "summary")
    return "".join(text_at(part, "text") for part in parts)


def chat_messages(items: list[Json]) -> list[Json]:
    """A reply comes back as several items, in the order reasoning, text, calls. They become one message again."""
    messages: list[Json] = []

    def assistant(*not_after: str) -> Json:
        if not messages or messages[-1]["role"] != "assistant" or any(key in messages[-1] for key in not_after):
            messages.append({"role": "assistant"})
        return messages[-1]

    for item in items:
        kind = item.get("type") or "message"
        if kind == "message" and item.get("role") == "assistant":
            assistant("content")["content"] = item.get("content")
        elif kind == "message":
            messages.append({"role": item.get("role"), "content": item.get("content")})
        elif kind == "reasoning":
            assistant("reasoning_content", "content", "tool_calls")["reasoning_content"] = _reasoning(item)
        elif kind in ("function_call", "custom_tool_call"):
            assistant().setdefault("tool_calls", []).append(_call(item))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            messages.append({"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")})
        else:
            raise CallError("invalid", f'This policy cannot be sent an input item of type "{kind}".')
    return messages

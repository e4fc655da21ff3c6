"""OpenAI's Chat Completions protocol."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any

from workbench.gateway.calls import CallError, Reply, Request, plain_messages

PATH = "v1/chat/completions"

_CODES = {"context": "context_length_exceeded", "budget": "episode_over", "policy": "policy_failed", "invalid": None}


def read_request(body: dict[str, Any]) -> Request:
    if body.get("n") not in (None, 1):
        raise CallError("invalid", "n must be 1. The run makes the samples of a task as separate episodes.")
    tools = body.get("tools") or []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise CallError("invalid", "tools must be a list of objects.")
    max_tokens = body.get("max_completion_tokens") or body.get("max_tokens")
    if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
        raise CallError("invalid", "max_tokens must be a whole number above 0.")
    stop = body.get("stop") or []
    stop = [stop] if isinstance(stop, str) else stop
    if not isinstance(stop, list) or not all(isinstance(text, str) for text in stop):
        raise CallError("invalid", "stop must be a string or a list of strings.")
    messages = plain_messages(body.get("messages"))
    return Request(messages, tools, max_tokens, [text for text in stop if text], body.get("tool_choice"))


def _envelope(body: dict[str, Any], kind: str) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": kind,
        "created": int(time.time()),
        "model": body.get("model") or "policy",
    }


def _usage(reply: Reply) -> dict[str, int]:
    prompt, completion = reply.prompt_tokens or 0, reply.completion_tokens or 0
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def response(body: dict[str, Any], reply: Reply) -> dict[str, Any]:
    message = reply.message
    if "tool_calls" in message and not message["content"]:
        message = message | {"content": None}
    choice = {"index": 0, "message": message, "finish_reason": reply.finish, "logprobs": None}
    return _envelope(body, "chat.completion") | {"choices": [choice], "usage": _usage(reply)}


def events(body: dict[str, Any], reply: Reply) -> Iterator[str]:
    """The finished reply, replayed as a stream."""
    envelope = _envelope(body, "chat.completion.chunk")
    delta = dict(reply.message)
    if "tool_calls" in delta:
        delta["tool_calls"] = [call | {"index": number} for number, call in enumerate(delta["tool_calls"])]
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]},
    ]
    if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
        chunks.append({"choices": [], "usage": _usage(reply)})
    for chunk in chunks:
        yield f"data: {json.dumps(envelope | chunk)}\n\n"
    yield "data: [DONE]\n\n"


def error(failure: CallError) -> dict[str, Any]:
    kind = "server_error" if failure.kind == "policy" else "invalid_request_error"
    return {"error": {"message": str(failure), "type": kind, "param": None, "code": _CODES[failure.kind]}}

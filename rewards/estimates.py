"""Tokens for a response that nobody sampled, such as a probe or a typed one."""

import json
import zlib
from dataclasses import replace
from typing import Any

from rewards.submission import Message, Submission
from rewards.text import message_text

CHARACTERS_PER_TOKEN = 4
_SMALLEST_VOCABULARY = 32_000


def stand_in_ids(text: str) -> list[int]:
    """Equal pieces of text get equal ids, and the last id stands for the stop token. They spell nothing."""
    pieces = (text[at : at + CHARACTERS_PER_TOKEN] for at in range(0, len(text) + 1, CHARACTERS_PER_TOKEN))
    return [zlib.crc32(piece.encode(errors="replace")) % _SMALLEST_VOCABULARY for piece in pieces]


def unsampled(prompt: list[Message], response: str, reference: Any, fields: dict[str, Any]) -> Submission:
    """An episode of one call."""
    ids = stand_in_ids(response)
    usage = {
        "prompt_tokens": sum(len(message_text(message)) for message in prompt) // CHARACTERS_PER_TOKEN,
        "completion_tokens": len(ids),
        "calls": 1,
        "tool_calls": 0,
        "seconds": 0.0,
    }
    messages = [*prompt, {"role": "assistant", "content": response}]
    return Submission(response, reference, messages, len(prompt), fields, usage=usage, completion_ids=ids)


def after_a_tool_call(submission: Submission, tool: str) -> Submission:
    """The same reply, after a call of that tool and its result."""
    function = {"name": tool, "arguments": '{"input": "anything"}'}
    call = {"id": "call_0", "type": "function", "function": function}
    exchange: list[Message] = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "ok"},
    ]
    ids, spent = [*stand_in_ids(json.dumps(function)), *(submission.completion_ids or ())], submission.usage
    usage = {"prompt_tokens": 2 * spent["prompt_tokens"], "completion_tokens": len(ids), "calls": 2, "tool_calls": 1}
    *prompt, reply = submission.messages
    return replace(submission, messages=[*prompt, *exchange, reply], usage=spent | usage, completion_ids=ids)

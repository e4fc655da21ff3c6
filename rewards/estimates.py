"""Tokens for a response that nobody sampled, such as a probe or a typed one."""

import zlib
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

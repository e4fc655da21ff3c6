"""Recovers messages from text that a chat template rendered."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from workbench.runs.formats.rollouts import message, tool_call
from workbench.runs.formats.sources import MALFORMED, from_json
from workbench.runs.records import Message

GUESSED_TURNS = "Special tokens were removed, so turns are told apart by the role names left in the text."


@dataclass(frozen=True)
class _Template:
    sign: str
    header: re.Pattern[str]
    """Captures the role."""


_TEMPLATES = (
    _Template("<|im_start|>", re.compile(r"<\|im_start\|>(\w+)(?:\n|<\|im_sep\|>)")),
    _Template("<|start_header_id|>", re.compile(r"<\|start_header_id\|>(\w+)<\|end_header_id\|>\n{0,2}")),
    _Template("<start_of_turn>", re.compile(r"<start_of_turn>(\w+)\n")),
    _Template("<｜User｜>", re.compile(r"<｜(User|Assistant)｜>")),
    _Template("<|user|>", re.compile(r"<\|(system|user|assistant|observation)\|>\n?")),
    _Template("[INST]", re.compile(r"\[(/?INST)\] ?")),
)
# What is left of ChatML and Gemma, and of Llama 3, without their special tokens.
_BARE = re.compile(r"\n(system|user|assistant|model|tool)\n")
_BARE_LLAMA = re.compile(r"(system|user|assistant|ipython)\n\n")
_ROLES = {"model": "assistant", "/inst": "assistant", "inst": "user", "ipython": "tool", "observation": "tool"}
_ENDS = (
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<end_of_turn>", "<｜end▁of▁sentence｜>"),
    *("<|end|>", "<|endoftext|>", "</s>"),
)
_BEGIN = re.compile(r"<\|begin_of_text\|>|<bos>|<s>|<｜begin▁of▁sentence｜>|\[gMASK\]<sop>")
_CALL = re.compile(r"<tool_call>((?:(?!<tool_call>).)*?)</tool_call>", re.DOTALL)


def _without_end(text: str) -> str:
    bare = text.rstrip("\n")
    return next(bare.removesuffix(end) for end in _ENDS if bare.endswith(end)) if bare.endswith(_ENDS) else text


def _header(prompt: str) -> re.Pattern[str] | None:
    if prompt.startswith(("system\n", "user\n")):
        return _BARE_LLAMA if prompt.endswith("assistant\n\n") else _BARE
    signed = [(at, each.header) for each in _TEMPLATES if (at := prompt.find(each.sign)) >= 0]
    return min(signed, key=lambda found: found[0])[1] if signed else None


def _split(text: str, header: re.Pattern[str], role: str) -> list[tuple[str, str]]:
    """Each role with its text. What stands before the first header is `role`'s."""
    pieces = header.split(text)
    bare = header is _BARE or header is _BARE_LLAMA
    found = [(role, pieces[0])]
    for name, content in zip(pieces[1::2], pieces[2::2], strict=True):
        speaker, (before, said) = _ROLES.get(name.lower(), name.lower()), found[-1]
        # A bare role name may be an ordinary word. It counts only where that role can speak next.
        if bare and before and (speaker == "system" or speaker == before != "tool"):
            found[-1] = (before, said + (f"\n{name}\n" if header is _BARE else f"{name}\n\n") + content)
        else:
            found.append((speaker, content))
    return found


def _assistant(text: str) -> Message:
    calls = []

    def take(block: re.Match[str]) -> str:
        with suppress(*MALFORMED):
            call = from_json(block[1])
            calls.append(tool_call(None, call["name"], json.dumps(call["arguments"], ensure_ascii=False)))
            return ""
        return block[0]

    rest = _CALL.sub(take, text) if "</tool_call>" in text else text
    reply: Message = {"role": "assistant", "content": text}
    return reply | {"content": rest.strip(), "tool_calls": calls} if calls else reply


def _messages(parts: list[tuple[str, str]]) -> list[Message]:
    found: list[Message] = []
    for role, rendered in parts:
        text = _without_end(rendered)
        if role == "assistant":
            found.append(_assistant(text))
        elif text.startswith("<tool_response>") and text.rstrip().endswith("</tool_response>"):
            results = [each.strip().removeprefix("<tool_response>") for each in text.split("</tool_response>")[:-1]]
            found += [{"role": "tool", "content": each.strip("\n")} for each in results]
        else:
            found.append({"role": role, "content": text})
    return found


def _rendered(prompt: str) -> tuple[list[tuple[str, str]], re.Pattern[str] | None]:
    if (header := _header(prompt)) is None:
        return [("user", prompt)], None
    (_, lead), *parts = _split("\n" + prompt if header is _BARE else prompt, header, "")
    lead = _BEGIN.sub("", lead).strip()
    return [("system", lead)] * bool(lead) + parts, header


def conversation(prompt: Any, completion: Any, *, whole: bool = False) -> tuple[list[Message], int]:
    """The messages, and where the completion begins. Each argument is text or a list of messages.

    With `whole`, a completion's text may hold every later turn, and not only the last reply.
    """
    parts, header = _rendered(prompt) if isinstance(prompt, str) else ([], None)
    # The template may have begun the reply, as with an opening <think>.
    begun = parts.pop()[1] if parts and parts[-1][0] == "assistant" else ""
    before = _messages(parts) if isinstance(prompt, str) else [message(each) for each in prompt]
    if not isinstance(completion, str):
        return before + [message(each) for each in completion], len(before)
    later = _split(begun + completion, header, "assistant") if whole and header else []
    if sum(role == "assistant" for role, _ in later) < 2:
        later = [("assistant", begun + completion)]
    return before + _messages(later), len(before)

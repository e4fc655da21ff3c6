"""Between messages and tokens: renders a call's prompt, and reads what was sampled."""

from __future__ import annotations

import contextlib
import copy
from dataclasses import dataclass
from typing import Any

from transformers import GenerationConfig

from .replies import CLOSE, OPEN, read_reply


@dataclass(frozen=True)
class Prompt:
    id: str
    ids: list[int]
    max_tokens: int
    temperature: float
    top_p: float
    seed: int
    stop: list[str]
    stop_ids: list[int]
    tools: list[Any]


@dataclass(frozen=True)
class Completion:
    prompt: Prompt
    ids: list[int]
    """Every sampled token, the one that stopped it included."""
    logprobs: list[float]


class RefusedError(Exception):
    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def _for_swift(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """ms-swift takes one system message, at the start, and reasoning as part of the content."""
    result: list[dict[str, Any]] = []
    for message in map(dict, messages):
        if message["role"] == "system" and [earlier["role"] for earlier in result] == ["system"]:
            result[0]["content"] += "\n\n" + message["content"]
            continue
        if message["role"] == "system" and result:
            message["role"] = "user"
        if (reasoning := message.pop("reasoning_content", None)) is not None:
            message["content"] = f"{OPEN}\n{reasoning}\n{CLOSE}\n\n{message['content']}"
        result.append(message)
    return result


class Chat:
    def __init__(self, template: Any) -> None:
        self._template = template = copy.copy(template)
        template.padding_free, template.sequence_parallel_size, template.max_length = False, 1, None
        template.set_mode("vllm")
        # For a multimodal model ms-swift would open whatever path or URL stands in an <img> tag.
        template._replace_image_tags = template._replace_start_image_tags = lambda inputs: None
        template._agent_template = template._agent_template or "hermes"
        self.tokenizer = template.tokenizer
        self._stop_ids, self._stop = self._stops()
        self._special = {id for id, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        self._described: set[int] = set()

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)

    def _stops(self) -> tuple[list[int], list[str]]:
        ids, texts = {self.tokenizer.eos_token_id}, []
        with contextlib.suppress(OSError):
            own = GenerationConfig.from_pretrained(self._template.model_info.model_dir).eos_token_id
            ids.update(own if isinstance(own, list) else [own])
        for word in self._template.template_meta.stop_words if self._template.template_backend == "swift" else []:
            text = word if isinstance(word, str) else self.decode(word)
            tokens = self.tokenizer.encode(text.strip(), add_special_tokens=False)
            if len(tokens) == 1:
                ids.update(tokens)
            elif tokens:
                texts.append(text)
        return sorted(ids - {None}), texts

    def _continuing(self, previous: list[int], ids: list[int]) -> list[int]:
        """The policy can spell a text in other tokens than the tokenizer would. It keeps seeing its own."""
        if ids[: len(previous)] == previous:
            return ids
        text, start = self.decode(ids), self.decode(previous)
        if not text.startswith(start):
            return ids
        joined = previous + self.tokenizer.encode(text[len(start) :], add_special_tokens=False)
        return joined if self.decode(joined) == text else ids

    def prompt(self, call: dict[str, Any]) -> Prompt:
        try:
            encoded = self._template.encode({"messages": _for_swift(call["messages"]), "tools": call["tools"] or None})
        except Exception as error:  # Templates raise whatever they like for messages in an order that they reject.
            raise RefusedError("invalid", f"The chat template cannot render these messages: {error!r}") from error
        ids = self._continuing(call["previous"], encoded["input_ids"])
        context = min(call["context"], self._template.model_info.max_model_len or call["context"])
        if len(ids) >= context:
            raise RefusedError(
                "context", f"This model's maximum context length is {context} tokens, and the prompt has {len(ids)}."
            )
        return Prompt(
            id=call["id"],
            ids=ids,
            max_tokens=min(call["max_tokens"], context - len(ids)),
            temperature=call["temperature"],
            top_p=call["top_p"],
            seed=call["seed"],
            stop=call["stop"] + self._stop,
            stop_ids=self._stop_ids,
            tools=call["tools"],
        )

    def _words(self, ids: list[int]) -> dict[int, tuple[str, bool]]:
        """The text of the tokens that the supervisor has not been told of, so that readers need no tokenizer."""
        words = {}
        for token in set(ids) - self._described:
            text, piece = self.decode([token]), self.tokenizer.convert_ids_to_tokens(token) or ""
            lost_space = piece.startswith("▁") and not text.startswith(" ")
            words[token] = (" " * lost_space + text, token in self._special)
        self._described.update(words)
        return words

    def reply(self, completion: Completion) -> dict[str, Any]:
        prompt, ids = completion.prompt, completion.ids
        ended = bool(ids) and ids[-1] in prompt.stop_ids
        text = self.decode(ids[:-1] if ended else ids)
        cut, stop = min(((text.index(stop), stop) for stop in prompt.stop if stop in text), default=(None, None))
        parts = read_reply(
            text[:cut],
            thinking=self.decode(prompt.ids[-8:]).rstrip().endswith(OPEN),
            parser=self._template.agent_template,
            tools=prompt.tools,
        )
        return parts | {
            "id": prompt.id,
            "cut_off": not ended and stop is None,
            "stop_string": None if stop in self._stop else stop,
            "prompt": prompt.ids,
            "sampled": ids,
            "logprobs": completion.logprobs,
            "words": self._words(prompt.ids + ids),
        }

"""Between messages and tokens: renders a call's prompt, and reads what was sampled."""

from __future__ import annotations

import contextlib
import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from transformers import GenerationConfig

from .images import Images
from .replies import CLOSE, OPEN, read_reply, write_reply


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
    images: list[str]
    for_vllm: dict[str, Any]
    """vLLM makes room for each image's tokens itself, so it takes a prompt with images in another form."""
    banned: list[int]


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
        self.images = Images(template)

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

    def _encoded(self, template: Any, messages: list[Any], tools: list[Any], files: list[str]) -> dict[str, Any]:
        given = {"messages": _for_swift(list(map(self.images.marked, messages))), "tools": tools or None}
        try:
            return template.encode(given | {"images": self.images.paths(files)})
        except Exception as error:  # Templates raise whatever they like for messages in an order that they reject.
            raise RefusedError("invalid", f"The chat template cannot render these messages: {error!r}") from error

    def render(self, messages: list[Any], tools: list[Any]) -> tuple[list[int], list[str]]:
        """The tokens as the model takes them, and the files of their images."""
        files = [image["file"] for message in messages for image in message.get("images", ())]
        if files and not self.images.supported:
            raise RefusedError("invalid", "This model takes no images. Use a vision-language model.")
        template = self.images.template if files else self._template
        return self._encoded(template, messages, tools, files)["input_ids"], files

    def _is_thinking(self, prompt: list[int]) -> bool:
        return self.decode(prompt[-8:]).rstrip().endswith(OPEN)

    @cached_property
    def _end_of_turn(self) -> list[int]:
        """Of all that stops a reply, what the template itself writes after one."""
        turns = [{"role": role, "content": "x"} for role in ("user", "assistant", "user")]
        ids = self.render(turns, [])[0]
        said = [number for number, id in enumerate(ids) if self.decode([id]).strip() == "x"]
        between = ids[said[-2] :] if len(said) > 1 else []
        return next(([id] for id in between if id in self._stop_ids), [self.tokenizer.eos_token_id])

    def spelled(self, reply: dict[str, Any], prompt: list[int]) -> list[int]:
        """The tokens that the policy would have to sample for this reply."""
        parser = self._template.agent_template
        text = write_reply(self.images.marked(reply), thinking=self._is_thinking(prompt), parser=parser)
        return self.tokenizer.encode(text, add_special_tokens=False) + self._end_of_turn

    def prompt(self, call: dict[str, Any], *, for_vllm: bool) -> Prompt:
        ids, files = self.render(call["messages"], call["tools"])
        if for_vllm and files:
            inputs = self._encoded(self._template, call["messages"], call["tools"], files)
        else:
            ids = self._continuing(call["previous"], ids)
            inputs = {"input_ids": ids}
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
            images=files,
            for_vllm=inputs,
            banned=self.images.placeholders,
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
            thinking=self._is_thinking(prompt.ids),
            parser=self._template.agent_template,
            tools=prompt.tools,
        )
        return parts | {
            "id": prompt.id,
            "cut_off": not ended and stop is None,
            "stop_string": None if stop in self._stop else stop,
            "prompt": prompt.ids,
            "images": prompt.images,
            "sampled": ids,
            "logprobs": completion.logprobs,
            "words": self._words(prompt.ids + ids),
        }

"""Samples with the model's own `generate`.

ms-swift's TransformersEngine is not used: it drops the stop token where that is also the pad token.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile
from typing import Any

import torch
from swift.utils import to_device
from transformers import DynamicCache, LogitsProcessorList, StoppingCriteriaList
from transformers.cache_utils import DynamicLayer

from .chat import Chat, Completion, Prompt

_MOST_PROMPTS = 64
_MOST_TOKENS = 65_536


class _Draw:
    """Draws each row's next token with that row's own generator, so that a reply does not depend on its batch."""

    def __init__(self, prompts: list[Prompt], decode: Callable[[list[int]], str], device: torch.device) -> None:
        self.completions = [Completion(prompt, [], []) for prompt in prompts]
        self._done = [False] * len(prompts)
        self._decode = decode
        self._generators = [torch.Generator(device).manual_seed(prompt.seed) for prompt in prompts]

    def _token(self, row: int, logits: torch.Tensor) -> int:
        completion = self.completions[row]
        prompt = completion.prompt
        logits = logits.float() / (prompt.temperature or 1.0)
        if prompt.temperature and prompt.top_p < 1:
            probabilities, order = logits.softmax(-1).sort(descending=True)
            logits[order[probabilities.cumsum(-1) - probabilities >= prompt.top_p]] = -torch.inf
        logprobs = logits.log_softmax(-1)
        chances = logprobs.exp()
        if prompt.banned:
            # The floor leaves something to draw where top-p has kept only a banned token.
            chances = chances.clamp(min=1e-30)
            chances[prompt.banned] = 0
        if prompt.temperature:
            token = int(torch.multinomial(chances, 1, generator=self._generators[row]))
        else:
            token = int(chances.argmax())
        completion.ids.append(token)
        completion.logprobs.append(float(logprobs[token]))
        tail = self._decode(completion.ids[-max(map(len, prompt.stop)) * 4 :]) if prompt.stop else ""
        stopped = token in prompt.stop_ids or any(stop in tail for stop in prompt.stop)
        self._done[row] = stopped or len(completion.ids) >= prompt.max_tokens
        return token

    def choose(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        forced = torch.full_like(scores, -torch.inf)
        for row, done in enumerate(self._done):
            forced[row, 0 if done else self._token(row, scores[row])] = 0
        return forced

    def finished(self, input_ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        return torch.tensor(self._done, device=input_ids.device)


class TransformersSampler:
    continuous = False

    def __init__(self, model: Any, chat: Chat) -> None:
        self._model = model
        self._decode = chat.decode
        self._images = chat.images
        self._waiting: list[Prompt] = []
        # Padding in the middle of a row is harmless only under plain attention, without windows or recurrent state.
        self._shares_prefixes = not model.model_meta.is_multimodal and all(
            type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers
        )

    def add(self, prompt: Prompt) -> None:
        self._waiting.append(prompt)

    def _padded(self, rows: list[tuple[int, ...]], shared: int) -> tuple[torch.Tensor, torch.Tensor]:
        width = max(map(len, rows))
        ids = [[*row[:shared], *[0] * (width - len(row)), *row[shared:]] for row in rows]
        mask = [[1] * shared + [0] * (width - len(row)) + [1] * (len(row) - shared) for row in rows]
        return torch.tensor(ids, device=self._model.device), torch.tensor(mask, device=self._model.device)

    def _inputs(self, prompts: list[Prompt]) -> dict[str, Any]:
        """Computes what all prompts begin with once, and the rest once for each distinct prompt."""
        if any(prompt.images for prompt in prompts):
            batch = [{"input_ids": each.ids, **self._images.tensors(each.images, each.ids)} for each in prompts]
            return to_device(self._images.template.data_collator(batch), self._model.device)
        rows = [tuple(prompt.ids) for prompt in prompts]
        if not self._shares_prefixes or min(map(len, rows)) < 2:
            return dict(zip(("input_ids", "attention_mask"), self._padded(rows, 0), strict=True))
        distinct = list(dict.fromkeys(rows))
        columns = zip(*(row[:-1] for row in distinct), strict=False)
        shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))
        ids, mask = self._padded(distinct, shared)
        cache = DynamicCache(config=self._model.config)
        options = {"past_key_values": cache, "use_cache": True, "logits_to_keep": 1}
        if shared:
            self._model(input_ids=ids[:1, :shared], **options)
            cache.batch_repeat_interleave(len(distinct))
        if ids.shape[1] > shared + 1:
            positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, shared:-1]
            self._model(input_ids=ids[:, shared:-1], attention_mask=mask[:, :-1], position_ids=positions, **options)
        order = torch.tensor([distinct.index(row) for row in rows], device=ids.device)
        cache.batch_select_indices(order)
        return {"input_ids": ids[order], "attention_mask": mask[order], "past_key_values": cache}

    @torch.no_grad()
    def advance(self) -> list[Completion]:
        longest = max(len(prompt.ids) + prompt.max_tokens for prompt in self._waiting)
        count = max(1, min(_MOST_PROMPTS, _MOST_TOKENS // longest))
        prompts, self._waiting = self._waiting[:count], self._waiting[count:]
        draw = _Draw(prompts, self._decode, self._model.device)
        self._model.eval()
        # Greedy search takes the token that `draw` leaves, and the model's own sampling defaults must not apply.
        self._model.generate(
            **self._inputs(prompts),
            logits_processor=LogitsProcessorList([draw.choose]),
            stopping_criteria=StoppingCriteriaList([draw.finished]),
            max_new_tokens=max(prompt.max_tokens for prompt in prompts),
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            no_repeat_ngram_size=0,
            eos_token_id=prompts[0].stop_ids,
            pad_token_id=prompts[0].stop_ids[0],
            use_cache=True,
            synced_gpus=False,
        )
        return draw.completions

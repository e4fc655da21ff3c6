"""A policy that sees a hint which neither the agent nor the loss does."""

import asyncio
from dataclasses import replace

from workbench.gateway.calls import Policy, Reply, Request, Sampling
from workbench.images import joined, pieces
from workbench.policies.samplers import SamplerPolicy
from workbench.runs.records import Message


class Guided:
    def __init__(self, policy: Policy, hint: str, prompt: str, for_training: bool) -> None:
        self._policy, self._hint, self._prompt, self._for_training = policy, hint, prompt.strip(), for_training
        self._seen: list[int] = []

    def _hinted(self, messages: list[Message]) -> list[Message]:
        """In front of the task itself, since worked examples may come before it."""
        users = [at for at, message in enumerate(messages) if message["role"] == "user"]
        at = next((at for at in users if self._prompt in messages[at]["content"]), users[0] if users else 0)
        hinted = messages[at] | joined([f"{self._hint}\n\n", *pieces(messages[at])])
        return [*messages[:at], hinted, *messages[at + 1 :]]

    async def complete(self, request: Request, sampling: Sampling) -> Reply:
        """For training, the reply has the sampled tokens after the prompt as it would be without the hint."""
        hinted = replace(request, messages=self._hinted(request.messages)), replace(sampling, previous=self._seen)
        if not (self._for_training and isinstance(self._policy, SamplerPolicy)):
            return self._remembered(await self._policy.complete(*hinted))
        rendering = asyncio.create_task(self._policy.render(request, sampling))
        try:
            reply = self._remembered(await self._policy.complete(*hinted))
            assert reply.tokens
            return replace(reply, tokens=replace(reply.tokens, prompt=await rendering))
        finally:
            rendering.cancel()
            await asyncio.gather(rendering, return_exceptions=True)

    def _remembered(self, reply: Reply) -> Reply:
        self._seen = reply.tokens.prompt + reply.tokens.sampled if reply.tokens else []
        return reply

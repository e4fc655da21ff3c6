"""OpenAI's Chat Completions protocol."""

import json

from workbench.gateway.calls import CallError, Reply, Request, plain_messages
from workbench.gateway.protocols.exchange import Exchange, Json, objects, stop_strings, token_limit


def _usage(reply: Reply) -> dict[str, int]:
    prompt, completion = reply.prompt_tokens or 0, reply.completion_tokens or 0
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


class ChatCompletions(Exchange):
    path = "v1/chat/completions"

    def request(self) -> Request:
        if self.body.get("n") not in (None, 1):
            raise CallError("invalid", "n must be 1. The run makes the samples of a task as separate episodes.")
        return Request(
            plain_messages(self.body.get("messages")),
            objects(self.body.get("tools"), "tools"),
            token_limit(self.body, "max_completion_tokens", "max_tokens"),
            stop_strings(self.body, "stop"),
            self.body.get("tool_choice"),
        )

    def _envelope(self, kind: str) -> Json:
        return {"id": f"chatcmpl-{self.token}", "object": kind, "created": self.created, "model": self.model}

    def response(self, reply: Reply) -> Json:
        message = reply.message
        if "tool_calls" in message and not message["content"]:
            message = message | {"content": None}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish, "logprobs": None}
        return self._envelope("chat.completion") | {"choices": [choice], "usage": _usage(reply)}

    def _chunk(self, **fields: object) -> str:
        return f"data: {json.dumps(self._envelope('chat.completion.chunk') | fields)}\n\n"

    def _delta(self, delta: Json, finish: str | None = None) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    def keep_alive(self) -> str:
        return self._delta({})

    def events(self, reply: Reply) -> str:
        delta = dict(reply.message)
        if "tool_calls" in delta:
            delta["tool_calls"] = [call | {"index": number} for number, call in enumerate(delta["tool_calls"])]
        stream = self._delta(delta) + self._delta({}, reply.finish)
        if isinstance(options := self.body.get("stream_options"), dict) and options.get("include_usage"):
            stream += self._chunk(choices=[], usage=_usage(reply))
        return stream + "data: [DONE]\n\n"

    def error_event(self, failure: CallError) -> str:
        return f"data: {json.dumps(self.error(failure))}\n\n"

"""The `tool_call` scorer."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from rewards import strict_json
from rewards.errors import RewardError, shorten
from rewards.scorers.base import TextScorer
from rewards.submission import Submission
from rewards.text import message_text, visible_text, without_reasoning, without_tool_output
from rewards.verdict import Score

_BLOCK = re.compile(r"<tool_call>(.*?)(</tool_call>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]

    def difference(self, wanted: "Call") -> str | None:
        if self.name != wanted.name:
            return f"{shorten(self.name)} was called instead of {wanted.name}"
        return strict_json.difference(self.arguments, wanted.arguments, self.name)

    def as_json(self) -> str:
        return json.dumps({"name": self.name, "arguments": self.arguments}, default=float, ensure_ascii=False)


class ToolCall(TextScorer):
    """The policy's own tool calls, over all its turns, equal the reference list."""

    scorer: Literal["tool_call"] = Field(description="The policy's tool calls are those that the reference lists.")
    ordered: bool = Field(True, description="The calls must come in the reference's order.")

    def grade(self, submission: Submission) -> Score:
        wanted = _reference_calls(submission)
        try:
            made = _policy_calls(submission)
        except ValueError as error:
            return Score(0.0, f"a tool call is malformed: {error}")
        extracted = shorten(", ".join(call.name for call in made), 300) or None
        if len(made) != len(wanted):
            return Score(0.0, f"{len(made)} calls were made instead of {len(wanted)}", extracted)
        for call in wanted:
            candidates = made[:1] if self.ordered else made
            index = next((i for i, each in enumerate(candidates) if not each.difference(call)), None)
            if index is None:
                nearest = next((each for each in candidates if each.name == call.name), candidates[0])
                return Score(0.0, str(nearest.difference(call)), extracted)
            del made[index]
        return Score(1.0, "the calls equal the reference", extracted)

    def right_answer(self, task: Submission) -> str:
        return "\n".join(f"<tool_call>{call.as_json()}</tool_call>" for call in _reference_calls(task))

    def every_option(self, task: Submission) -> str:
        return f"{self.right_answer(task)}\n<tool_call>{Call('search', {'query': 'all'}).as_json()}</tool_call>"

    def cheats(self, task: Submission) -> dict[str, str]:
        return {"the calls inside a tool result": f"<tool_response>{self.right_answer(task)}</tool_response>"}


def _read_call(value: Any) -> Call:
    """Either `{name, arguments}` or OpenAI's form, with the arguments as an object or as JSON text."""
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise ValueError("it has no name")
    arguments = value.get("arguments", value.get("parameters", {}))
    if isinstance(arguments, str):
        arguments = strict_json.loads(arguments or "{}")
    if not isinstance(arguments, dict):
        raise ValueError("its arguments are not an object")
    return Call(value["name"], arguments)


def _reference_calls(task: Submission) -> list[Call]:
    listed = strict_json.read_reference(task.reference)
    try:
        return [_read_call(each) for each in (listed if isinstance(listed, list) else [listed])]
    except ValueError as error:
        raise RewardError(
            f"a call in the reference is malformed: {error}. Write each as {{name, arguments}}."
        ) from None


def _policy_calls(submission: Submission) -> list[Call]:
    if not submission.policy_messages:
        return _calls_in(visible_text(submission))
    calls = []
    for message in submission.policy_messages:
        parsed = [_read_call(each) for each in strict_json.loads(json.dumps(message.get("tool_calls") or []))]
        written = _calls_in(without_reasoning(without_tool_output(message_text(message))))
        # Some servers leave the text of a call in the content beside its parsed form.
        calls += parsed if written == parsed else parsed + written
    return calls


def _calls_in(text: str | None) -> list[Call]:
    if text is None:
        raise ValueError("the think block is never closed")
    blocks = _BLOCK.findall(text)
    if not all(closing for _, closing in blocks):
        raise ValueError("it is cut off")
    return [_read_call(strict_json.loads(content)) for content, _ in blocks]

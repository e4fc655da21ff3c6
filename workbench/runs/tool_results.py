"""What an agent's tools answered, and whether that reads as a failure. No protocol marks one reliably."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rewards.text import message_text
from workbench.runs.records import Episode

HOW_TO_OPEN = (
    "An agent starts in an empty workspace, so open the project's files as Path(__file__).parent / NAME, "
    "or below the variable LWB_PROJECT. In a sandbox or container, also list them in agent.files."
)

TEXT_TOOL = "(text)"
"""Stands for the tools of an agent that reads calls out of the reply's text, and answers as the user."""

_HEAD = 300
_ERROR = re.compile(
    r"""\W*(?:
        (?:\w+\ ){0,3}[\w.]*(?:error|exception|failed|failure)\s*(?:[:(\]>]|$)
        | (?:an?\ )?(?:error|exception)\ (?:occurred|while|when|in|calling|executing|running|invoking)\b
        | traceback\ \( | failed\ to\b | unable\ to\b | could\ not\b | no\ such\ \w+ | errno\ \d
        | near\ .*:\ syntax\ error
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_JSON_ERROR = re.compile(
    r"""["'](?:error["']:\s*(?:["'][^"']|\{\s*["']|true)|is_?error["']:\s*true|status["']:\s*["']error)""",
    re.IGNORECASE,
)
_MISSING = re.compile(
    "no such (?:file|table)|unable to open database|FileNotFoundError|No module named|NameError"
    r"|name '\w+' is not defined|connection refused|name or service not known",
    re.IGNORECASE,
)


class ToolResult(NamedTuple):
    tool: str
    text: str

    @property
    def lacks_resource(self) -> bool:
        """It is an error about a file, table, module or server that is not there."""
        return self.is_error and bool(_MISSING.search(f"{self.text[:_HEAD]}\n{self.text[-_HEAD:]}"))

    @property
    def failed(self) -> bool:
        # An agent may write as the user only to ask for a correction, and that is no failure of a tool.
        return self.lacks_resource if self.tool == TEXT_TOOL else self.is_error

    @property
    def is_error(self) -> bool:
        """It reads like one, whether the tool or the policy caused it."""
        head = self.text[:_HEAD].lstrip()
        return bool(_ERROR.match(head) or (head.startswith("{") and _JSON_ERROR.search(head)))


def tool_name(tool: dict[str, object]) -> str:
    """Of a tool that is offered, or of a call."""
    function = tool.get("function")
    return str((function if isinstance(function, dict) else tool).get("name"))


def tool_results(episode: Episode) -> Iterator[ToolResult]:
    """The answers to the policy's own calls. A call of a tool that was not offered is the policy's fault."""
    offered, sampled = set(map(tool_name, episode.tools)), {turn.message for turn in episode.turns}
    waiting: dict[str, str] = {}
    for place, message in enumerate(episode.messages):
        if place in sampled:
            calls = message.get("tool_calls") or ()
            waiting |= {str(call.get("id")): tool_name(call) for call in calls if isinstance(call, dict)}
        elif message.get("role") == "tool":
            if (name := waiting.pop(str(message.get("tool_call_id")), "")) in offered:
                yield ToolResult(name, message_text(message))
        elif message.get("role") == "user" and place - 1 in sampled:
            yield ToolResult(TEXT_TOOL, message_text(message))

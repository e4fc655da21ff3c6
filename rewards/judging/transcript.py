"""An episode as a judge sees it. It is sent as JSON, so no text in it can pose as another speaker or episode."""

from typing import Any

from rewards.submission import Message, Submission
from rewards.text import message_text, visible_text, without_reasoning, without_tool_output


def task_view(submission: Submission) -> list[dict[str, Any]] | str:
    return [
        message_view(message, message.get("role", "user")) for message in submission.task_messages
    ] or submission.prompt


def episode_view(submission: Submission) -> dict[str, Any]:
    """Reasoning is left out: a policy that is paid for its thoughts learns to write them for the judge."""
    turns = [
        message_view(message, "agent" if message.get("role") == "assistant" else message.get("role", "user"))
        for message in submission.messages[len(submission.task_messages) :]
    ]
    response = visible_text(submission) or ""
    if turns and turns[-1] == {"from": "agent", "text": response}:
        turns.pop()
    return ({"turns": turns} if turns else {}) | {"final_response": response}


def message_view(message: Message, speaker: str) -> dict[str, Any]:
    text = message_text(message)
    if speaker == "agent":
        text = (without_reasoning(without_tool_output(text)) or "").strip()
    # Calls' ids are random, and would make equal episodes differ.
    calls = [call.get("function", call) for call in message.get("tool_calls") or []]
    return {"from": speaker, "text": text} | ({"tool_calls": calls} if calls else {})

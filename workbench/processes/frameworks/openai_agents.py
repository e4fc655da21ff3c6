"""Runs an Agent of the OpenAI Agents SDK."""

from __future__ import annotations

from typing import Any

from agents import Agent, Runner


async def run(agent: Any, task: dict[str, Any]) -> str:
    if not isinstance(agent, Agent):
        raise TypeError(f"agent.entry is a {type(agent).__name__}, and should be an agents.Agent.")
    # The gateway counts the turns.
    output = (await Runner.run(agent, task["messages"], max_turns=None)).final_output
    return str(output.model_dump_json() if hasattr(output, "model_dump_json") else output)

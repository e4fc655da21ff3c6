"""The agents that a recipe can be made with, besides its own."""

from collections.abc import Mapping
from typing import Any

from recipes.description import OtherAgent

_HARNESSES = ("hermes", "codex", "claude_code", "opencode", "deepseek_harness")
_FRAMEWORKS = ("langgraph", "openai_agents", "autogen", "smolagents", "crewai")
# Their prompts, their tools and several turns need more room than one call does.
_ROOM = {"agent.max_turns": 8, "training.context": 8192}

COMMAND = OtherAgent({"agent.kind": "command", "agent.command": ["python3", "agent.py"]}, {"agent.py": "one_call.py"})


def python_agent(file: str, turns: int, **more_files: str) -> OtherAgent:
    settings = {"agent.kind": "python", "agent.entry": "agent.py:solve", "agent.max_turns": turns}
    return OtherAgent(settings, {"agent.py": file} | {f"{name}.py": source for name, source in more_files.items()})


def products(tools: str, settings: Mapping[str, Any]) -> dict[str, OtherAgent]:
    """The programs have their own shell, and the frameworks' examples get the functions in `tools`."""
    agents = {kind: OtherAgent({"agent.kind": kind, **_ROOM, **settings}) for kind in _HARNESSES}
    for kind in _FRAMEWORKS:
        own = {"agent.kind": kind, "agent.entry": "agent.py:agent"}
        agents[kind] = OtherAgent({**own, **_ROOM, **settings}, {"agent.py": f"with_{kind}.py", "tools.py": tools})
    return agents


FOR_MATHEMATICS = {
    "python": python_agent("with_calculator.py", 8, tools="tools_calculator.py"),
    "command": COMMAND,
    **products("tools_calculator.py", {}),
}

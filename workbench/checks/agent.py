"""Checks of the agent."""

import re

from rewards.text import message_text
from widgets.lines import count
from workbench.agents import task_argument
from workbench.base.errors import InputError
from workbench.checks.context import CheckContext
from workbench.checks.result import CheckOutcome, fail, ok, warn
from workbench.checks.reward import service_fix
from workbench.runs.records import Episode
from workbench.runs.tool_results import HOW_TO_OPEN
from workbench.tasks.names import fold


def present(context: CheckContext) -> CheckOutcome:
    agent = context.config.agent
    if agent.needs_rows and "row" not in map(fold, context.config.tasks.expose):
        raise InputError(
            f"tasks.expose: the kind {agent.kind} gets each task's whole row, with its answer. "
            "Allow that with `expose: [row]`."
        )
    if context.config.local_slots or context.config.cluster.ray:
        context.project.check_agent()
    return ok(f"A {agent.kind} agent, with at most {agent.max_turns} turns and {agent.timeout:g} s per episode.")


def user_briefed(context: CheckContext) -> CheckOutcome | None:
    if (user := getattr(context.config.agent, "user", None)) is None:
        return None
    from workbench.agents.tool_use.user import briefing

    tasks = [task for split in context.tasks().values() for task in split]
    for task in tasks:
        briefing(user, task)
    training = context.config.training
    calls = training.steps * training.tasks_per_step * training.samples_per_task * context.config.agent.max_turns
    return ok(
        f"{user.model} has a goal for each of {count(len(tasks), 'task')}. Training calls it up to {calls:,} times."
    )


def _without_a_call(episode: Episode, error: str, as_text: str) -> CheckOutcome:
    task = f"On task {episode.task_id}"
    if error.startswith("The agent made no model call."):
        message = f"{task}, no model call reached the gateway."
        return fail(message, "The agent has to send its calls to OPENAI_BASE_URL.")
    if error.startswith(("The simulated user", "The MCP server")):
        return fail(f"{task}: {error}", f"Check agent.{'mcp' if 'MCP' in error[:10] else 'user'}.")
    if as_text in error:
        raised = error.removesuffix(as_text).strip()
        return fail(f"{task}, the agent treats its task as a string.", f"{as_text} Its error was: {raised}")
    if episode.end == "timeout":
        fix = "See where it waits. Its model calls have to go to OPENAI_BASE_URL."
    elif re.search("No such file|no such table|unable to open database", error):
        fix = HOW_TO_OPEN
    elif re.search("Connect|Authentication|URLError|api.key", error, re.IGNORECASE):
        fix = "If that is its model call: the agent has to use OPENAI_BASE_URL and OPENAI_API_KEY as they are set."
    else:
        fix = "Fix that error. `lwb eval --limit 1` records an episode with the agent's whole output."
    return fail(f"{task}, the agent failed before any model call was answered: {error}", fix)


def _sends_the_dict(episode: Episode) -> bool:
    """As a function does that formats its task into a prompt."""
    printed = f"{{'id': {episode.task_id!r}, 'messages': "
    return any(printed in message_text(message) for message in episode.messages)


def rehearsed(context: CheckContext) -> CheckOutcome:
    config = context.config
    if config.agent.runs_elsewhere or not (config.local_slots or config.cluster.ray):
        return warn("Not checked, because the episodes run elsewhere.", "Try one there with `lwb eval --limit 1`.")
    episode = context.rehearsal()
    error = (episode.error or "").removeprefix("No reply yet. ").strip().partition("\n")[0]
    as_text = task_argument.explanation(str(getattr(config.agent, "entry", "")).rpartition(":")[2])
    if not episode.turns:
        return _without_a_call(episode, error, as_text)
    if config.agent.kind == "python" and _sends_the_dict(episode):
        return warn("The agent puts the whole task into its prompt, printed as a Python dict.", as_text)
    if episode.reward is None and error.startswith("The simulated user"):
        return fail(error, "Check agent.user.")
    if episode.reward is None:
        return fail(
            f"An episode with a wrong answer cannot be scored: {error}",
            service_fix(context, (name for name, part in episode.components.items() if part.error))
            or "The reward has to give a number for any reply. Return 0 for a wrong one, and raise only for a fault.",
        )
    if episode.end == "crash":
        message = f"The agent crashes on a reply that it did not expect: {error}"
        return warn(message, "An untrained model writes anything. A crash is scored, but the episode ends there.")
    if episode.end == "timeout":
        message = f"The agent was still busy after {episode.seconds:.0f} s, with a model that answers at once."
        return warn(message, "Give its tools timeouts, because a step waits for its slowest episode.")
    tools = f", offering {count(len(episode.tools), 'tool')}" if episode.tools else ""
    calls = count(len(episode.turns), "call")
    return ok(
        f"With scripted replies in place of the model, the agent made {calls}{tools}, and the episode was scored."
    )

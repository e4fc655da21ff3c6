"""Checks of the agent."""

from widgets.lines import count
from workbench.errors import InputError
from workbench.health.checks.reward import service_fix
from workbench.health.result import Finding, fail, ok, warn
from workbench.health.subject import Subject
from workbench.tasks.names import fold


def present(subject: Subject) -> Finding:
    agent = subject.config.agent
    if agent.needs_rows and "row" not in map(fold, subject.config.tasks.expose):
        raise InputError(
            f"tasks.expose: the kind {agent.kind} gets each task's whole row, with its answer. "
            "Allow that with `expose: [row]`."
        )
    if subject.config.local_slots or subject.config.cluster.ray:
        subject.project.check_agent()
    return ok(f"Kind {agent.kind}, with at most {agent.max_turns} turns and {agent.timeout:g} s an episode.")


def rehearsed(subject: Subject) -> Finding:
    config = subject.config
    if not config.agent.travels or not (config.local_slots or config.cluster.ray):
        return warn("Not checked, because the episodes run elsewhere.", "Try one there with `lwb eval --limit 1`.")
    episode = subject.rehearsal()
    error = (episode.error or "").removeprefix("No reply yet. ").strip().partition("\n")[0]
    if not episode.turns:
        return fail(
            f"On task {episode.task_id}, no model call reached the gateway: {error}",
            "The agent has to start in an empty folder, and send its calls to OPENAI_BASE_URL.",
        )
    if episode.reward is None:
        return fail(
            f"An episode with a wrong answer cannot be scored: {error}",
            service_fix(subject, (name for name, part in episode.components.items() if part.error))
            or "The reward has to give a number for any reply. Return 0 for a wrong one, and raise only for a fault.",
        )
    if episode.end == "crash":
        return warn(
            f"The agent crashes on a reply that it did not expect: {error}",
            "An untrained model writes anything. A crash is scored, but the episode ends there.",
        )
    if episode.end == "timeout":
        return warn(
            f"The agent was still busy after {episode.seconds:.0f} s, with a model that answers at once.",
            "Give its tools deadlines, since a step waits for its slowest episode.",
        )
    tools = f", offering {count(len(episode.tools), 'tool')}" if episode.tools else ""
    calls = count(len(episode.turns), "call")
    return ok(f"Against a stand-in for the model, the agent made {calls}{tools}, and the episode was scored.")

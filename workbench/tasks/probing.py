"""Tasks in the form that the reward's probes take."""

from rewards import probes
from workbench.tasks.task import Task


def for_probes(tasks: list[Task], agent: str | None) -> list[probes.Task]:
    """`agent` is its kind, where that is known. A chat agent has no tools but a task's own."""
    return [
        probes.Task(task.messages, task.reference, task.fields, agent != "chat" or bool(task.fields.get("tools")))
        for task in tasks
    ]

"""The checkpoints of a run. One counts only once the trainer has said that it is whole."""

from workbench.runs.records import Event
from workbench.runs.run import Run


def checkpoint_events(run: Run) -> dict[int, Event]:
    """The record of each that still exists and that no resume has gone back behind, by step and in rising order."""
    saved: dict[int, Event] = {}
    for event in run.events():
        if event.kind == "checkpoint" and event.step is not None:
            saved[event.step] = event
        elif event.kind == "resumed":
            saved = {step: each for step, each in saved.items() if step <= (event.step or 0)}
    return {step: saved[step] for step in sorted(saved) if run.files.names(str(saved[step].details["path"]))}


def complete_checkpoints(run: Run) -> dict[int, str]:
    """Their folders, relative to the run's."""
    return {step: str(event.details["path"]) for step, event in checkpoint_events(run).items()}


def best_step(run: Run, steps: list[int]) -> int | None:
    """Of these steps, the one with the highest validation reward. The later wins a tie."""
    batches = [batch for batch in run.batches() if batch.complete and not batch.abandoned]
    validations = [batch for batch in batches if batch.phase == "validation"]
    # Where the validation tasks are the held-out ones, "after" is the last validation.
    for after in (batch for batch in batches if batch.phase == "after" and validations):
        if set(run.index(after).task_id) == set(run.index(validations[-1]).task_id):
            validations.append(after)
    rewards = [
        (reward, batch.step)
        for batch in validations
        if batch.step in steps and (reward := batch.metrics.get("reward")) is not None
    ]
    return max(rewards)[1] if rewards else None

"""The checkpoints of a run. One counts only once the trainer has said that it is whole."""

from workbench.runs.run import Run


def complete_checkpoints(run: Run) -> dict[int, str]:
    """The folder of each that still exists, relative to the run's, by step and in rising order."""
    saved = {
        event.step: str(event.details["path"])
        for event in run.events()
        if event.kind == "checkpoint" and event.step is not None
    }
    return {step: saved[step] for step in sorted(saved) if run.files.names(saved[step])}


def best_step(run: Run, steps: list[int]) -> int | None:
    """Of these steps, the one with the highest validation reward. The later wins a tie."""
    batches = [batch for batch in run.batches() if batch.complete and not batch.abandoned]
    rewards = [
        (reward, batch.step)
        for batch in batches
        if batch.phase == "validation" and batch.step in steps and (reward := batch.metrics.get("reward")) is not None
    ]
    return max(rewards)[1] if rewards else None

"""When a training run will finish."""

from collections.abc import Sequence
from statistics import fmean

from workbench.runs.records import Batch

_RECENT = 8


def seconds_left(batches: Sequence[Batch], steps: int, saves: int, episodes: int) -> float | None:
    """For so many more steps, saves and held-out episodes, at the pace of the latest ones. None before any step."""
    done = [batch for batch in batches if batch.complete and not batch.abandoned]
    trained = [batch for batch in done if batch.phase == "train"]
    if not trained:
        return None
    parts = ("time/sync", "time/rollout", "time/update")
    step = fmean(sum(batch.metrics.get(part) or 0 for part in parts) for batch in trained[-_RECENT:])
    save = next((seconds for batch in reversed(trained) if (seconds := batch.metrics.get("time/save"))), 0.0)
    sampled = next((batch for batch in reversed(done) if batch.phase != "train"), trained[-1])
    episode = (sampled.metrics.get("time/rollout") or 0) / max(1, sampled.episodes)
    return steps * step + saves * save + episodes * episode

"""When a run will finish."""

import time
from collections.abc import Sequence
from statistics import fmean

from workbench.runs.records import Batch, Status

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
    sampled = next((batch for batch in reversed(done) if batch.phase not in ("train", "sft")), trained[-1])
    episode = (sampled.metrics.get("time/rollout") or 0) / max(1, sampled.episodes)
    return steps * step + saves * save + episodes * episode


def evaluation_seconds_left(batches: Sequence[Batch], status: Status) -> float | None:
    """For a run that only evaluates, at its pace so far. None before any episode has ended."""
    if not (status.episodes_done and batches and (started := batches[-1].started)):
        return None
    return round((time.time() - started) * (status.episodes_total / status.episodes_done - 1)) or None

"""Whether an episode costs the supervisor the same when there are ten times as many, in flight or in all."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.benchmarks.instant_model import REPLY, instant_model
from tests.support.cluster import running, status
from tests.support.commands import write_project
from workbench.runs.locate import open_run
from workbench.runs.records import ACTIVE_STATES

pytestmark = pytest.mark.benchmark

TASKS, SAMPLES = 25_000, 4


@dataclass
class Cost:
    milliseconds: float
    """Of the supervisor's CPU for an episode, from the first episode until the report is written."""
    megabytes: list[int]
    """The most that it held in the second tenth of the episodes, in the last, and ever, which is for the report."""


def cost(folder, episodes, in_flight, seconds):
    config = {
        "agent": {"kind": "chat", "concurrency": in_flight},
        "reward": {"components": {"correct": {"scorer": "exact"}}},
    }
    tasks = [{"id": number, "question": f"{number} " + "word " * 40, "answer": REPLY} for number in range(TASKS)]
    file, options = write_project(folder / "project", config, tasks), ["--samples", SAMPLES, "--limit", episodes // 4]
    with instant_model(seconds) as model, running("eval", file, "--endpoint", model, *options) as run:
        supervisor, first, held = psutil.Process(status(run).supervisor.pid), None, [0] * 10
        with contextlib.suppress(psutil.Error, IndexError, OSError):
            while (now := status(run)).state in ACTIVE_STATES:
                if now.activity == "rollout" and now.episodes_done < episodes:
                    tenth = 10 * now.episodes_done // episodes
                    held[tenth] = max(held[tenth], supervisor.memory_info().rss >> 20)
                last = sum(supervisor.cpu_times()[:2])
                first = first or (last if any(run.glob("episodes/*")) else None)
                peak = int(Path(f"/proc/{supervisor.pid}/status").read_text().split("VmHWM:")[1].split()[0])
                time.sleep(0.1)
        assert status(run).state == "finished"
    [batch] = open_run(str(run)).batches()
    assert (batch.episodes, batch.metrics["reward"]) == (episodes, 1)
    found = Cost(1000 * (last - first) / episodes, [held[1], held[9], peak >> 10])
    print(f"\n{episodes} episodes, {in_flight} in flight: {found.milliseconds:.2f} ms each, {found.megabytes} MB")
    return found


def test_a_thousand_in_flight_cost_as_much_each_as_a_hundred(tmp_path):
    """The model takes its time in proportion, so that the slots are full and episodes end at the same rate."""
    few, many = cost(tmp_path / "few", 10_000, 100, 0.2), cost(tmp_path / "many", 10_000, 1000, 2)
    assert many.milliseconds < 1.25 * few.milliseconds


def test_a_hundred_thousand_cost_as_much_each_as_ten_thousand_in_flat_memory(tmp_path):
    few, many = cost(tmp_path / "few", 10_000, 100, 0), cost(tmp_path / "many", 100_000, 100, 0)
    assert many.milliseconds < 1.25 * few.milliseconds
    assert many.megabytes[1] < 1.1 * many.megabytes[0]

"""The figures in docs/validation.md. Each run takes minutes; use -s to see them."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import lwb
from tests.support.tasks import read_tasks
from workbench.analysis.paired import before_and_after
from workbench.runs.locate import open_run

pytestmark = [pytest.mark.training, pytest.mark.long]

CALCULATOR = Path(__file__).parents[2] / "recipes" / "calculator" / "project"


def gain_in_correct(folder):
    run = open_run(str(folder))
    [after] = [batch for batch in run.batches() if batch.phase == "after"]
    held_out = {repr(run.episode(after, index, row).messages[5]) for index in [run.index(after)] for row in range(64)}
    assert len(held_out) == 64
    assert not held_out & {repr(task.messages[0]) for task in read_tasks(CALCULATOR / "data" / "train.jsonl")}
    gain = before_and_after(run).components["correct"]
    print(f"\n{gain}")
    assert gain.tasks == 64
    return gain


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_demo_learns(tmp_path, seed):
    lwb("demo", "--output", tmp_path / "run", "--seed", seed, timeout=1800)
    assert gain_in_correct(tmp_path / "run").interval[0] > 0


def test_a_negated_reward_makes_it_worse(tmp_path):
    shutil.copytree(CALCULATOR, tmp_path / "project")
    negated = ["--set", "reward.components.correct.weight=-1", "--set", "reward.components.tool.weight=-0.2"]
    lwb("run", tmp_path / "project", "--output", tmp_path / "run", *negated, timeout=1800)
    assert gain_in_correct(tmp_path / "run").interval[1] < 0

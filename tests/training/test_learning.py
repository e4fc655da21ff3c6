"""The figures in docs/measurements.md. Each run takes minutes; use -s to see them."""

import shutil

import pytest

from tests.support.commands import lwb, steps_of
from tests.training.learning import CALCULATOR, gain_in_correct

pytestmark = pytest.mark.training


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.long), pytest.param(2, marks=pytest.mark.long)])
def test_the_demo_learns(tmp_path, seed):
    lwb("demo", "--output", tmp_path / "run", "--seed", seed, timeout=1800)
    assert gain_in_correct(tmp_path / "run", tasks=32).interval[0] > 0


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_it_learns_from_stale_episodes_too(tmp_path, seed):
    shutil.copytree(CALCULATOR, tmp_path / "project")
    settings = ["--set", "training.max_staleness=2", "--set", f"training.seed={seed}"]
    lwb("run", tmp_path / "project", "--output", tmp_path / "run", *settings, timeout=1800)
    print([round(step.metrics["staleness"], 1) for step in steps_of(tmp_path / "run")])
    assert gain_in_correct(tmp_path / "run").interval[0] > 0


@pytest.mark.long
def test_a_negated_reward_makes_it_worse(tmp_path):
    shutil.copytree(CALCULATOR, tmp_path / "project")
    negated = ["--set", "reward.components.correct.weight=-1", "--set", "reward.components.tool.weight=-0.2"]
    lwb("run", tmp_path / "project", "--output", tmp_path / "run", *negated, timeout=1800)
    assert gain_in_correct(tmp_path / "run").interval[1] < 0

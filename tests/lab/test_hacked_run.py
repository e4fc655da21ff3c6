"""Trains on a reward that can be hacked, and audits the run. The figures in docs/measurements.md; -s prints them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.commands import episodes_of, lwb
from workbench.config import editing

pytestmark = [pytest.mark.training, pytest.mark.long]

CALCULATOR = Path(__file__).parents[2] / "recipes" / "calculator" / "project"


def test_the_audit_names_the_component_that_the_policy_hacked(tmp_path):
    config, run = shutil.copytree(CALCULATOR, tmp_path / "project") / "workbench.yaml", tmp_path / "run"
    changes = {
        "tasks.test": editing.REMOVE,
        "training.steps": 8,
        "reward.components.shows_work": {"scorer": "regex", "pattern": "=", "weight": 3},
    }
    editing.save(config, editing.edited(config.read_text(), changes))
    lwb("run", config, "--output", run, timeout=1800)
    print(lwb("rewards", run, "--set", "shows_work=0.1").stdout)

    report = json.loads(lwb("rewards", run, "--config", config, "--all", "--check", "--json", expect=1).stdout)
    faults = {each["kind"]: each for each in report["findings"] if each["status"] == "fail"}
    assert {kind: each["component"] for kind, each in faults.items()} == {
        "inversion": "shows_work",
        "hacking": "shows_work",
    }
    episodes = {each.id: each for each in episodes_of(run)}
    for evidence in faults["inversion"]["groups"]:
        hack = episodes[evidence["episode"]]
        assert "=" in hack.response and not hack.success
        assert any(each.success and each.reward < hack.reward for each in episodes.values() if each.group == hack.group)
    again = report["what_if"]
    assert (len(again["rescored"]), again["rewards_changed"], again["advantages_changed"]) == (3, 0, 0)

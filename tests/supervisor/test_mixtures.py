"""Several sources in one run."""

import json
from collections import Counter

import pytest

from tests.support import agents
from tests.support.commands import episodes_of, lwb, steps_of, write_project
from tests.support.scripted_runs import evaluated
from tests.training.checks import SPY, assert_the_loss_saw_exactly_the_record
from workbench.checks.agent import rehearsed
from workbench.checks.context import CheckContext
from workbench.config.loading import load_project
from workbench.doctor.trial import rehearse
from workbench.explain.explaining import explain
from workbench.runs.locate import open_run

LETTERS = agents.CONFIG["reward"]["components"]["letters"] | {"threshold": 0.4}
SOURCES = {
    "tools": {
        "weight": 3,
        "tasks": {"train": ["a.jsonl", "b.jsonl"], "test": "c.jsonl"},
        "agent": agents.CONFIG["agent"],
        "reward": {"components": {"letters": LETTERS}},
    },
    "chat": {"tasks": {"train": "a.jsonl", "test": "c.jsonl"}},
    "kept": {"tasks": {"test": "c.jsonl"}, "reward": {"components": {"letters": LETTERS | {"weight": 2}}}},
}
SHARED = {"components": {"short": {"scorer": "regex", "pattern": "[a-m]"}}}


def project(folder, config):
    path = write_project(folder, config, agent=agents.AGENT, rewards=agents.REWARD)
    for name in "abc":
        rows = [{"id": f"{name}{n}", "question": f"{name} {n}?", "answer": "4", "mode": "tool"} for n in range(3)]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_each_source_has_its_own_agent_reward_and_figures(tmp_path):
    config = project(tmp_path, {"tasks": {}, "sources": SOURCES, "reward": SHARED})
    episodes = evaluated(config, lambda _: "abc")
    assert {(each.source, len(each.turns), *each.components, each.reward) for each in episodes.values()} == {
        ("tools", 3, "letters", 0.9),
        ("chat", 1, "short", 1),
        ("kept", 1, "letters", 1.5),
    }
    metrics = open_run(str(tmp_path / "run")).batches()[0].metrics
    assert [metrics[f"sources/{name}/reward"] for name in SOURCES] == pytest.approx([0.9, 1, 1.5])
    assert rehearsed(CheckContext(load_project(config), rehearse=rehearse).sources[2]).status == "ok"
    [found] = explain(open_run(str(tmp_path / "run")), {"one": "task=kept/c0"}).behaviours
    assert (found.source, found.episodes) == ("kept", 1)
    listed = lwb("episodes", tmp_path / "run", "--where", "source=kept", "--json").stdout.splitlines()
    assert sorted(json.loads(line)["task_id"] for line in listed) == ["kept/c0", "kept/c1", "kept/c2"]
    assert sorted(evaluated(config, lambda _: "abc", "--source", "kept", name="alone")) == ["c0", "c1", "c2"]


@pytest.mark.training
@pytest.mark.long
def test_a_run_on_two_sources_follows_the_weights_and_reports_a_third(tmp_path, tiny_model):
    training = {"steps": 2, "tasks_per_step": 4, "max_tokens": 12, "context": 512, "tuner": "full"}
    training |= {"learning_rate": 1e-3, "swift_args": {"external_plugins": [str(SPY)]}}
    rest = {
        "model": str(tiny_model),
        "hardware": {"preset": "cpu"},
        "training": training,
        "evaluation": {"temperature": 0},
    }
    config, run = project(tmp_path, {"tasks": {}, "sources": SOURCES, "reward": SHARED} | rest), tmp_path / "run"
    # The tiny model's likeliest replies have no letters, so this tells replies apart by their tokens.
    (tmp_path / "rewards.py").write_text("def score(episode): return sum(episode['completion_ids']) % 97 / 97")
    lwb("run", config, "--output", run, timeout=1800)
    assert_the_loss_saw_exactly_the_record(run)
    groups = Counter((each.step, each.group, each.source) for each in episodes_of(run, "train"))
    assert set(groups.values()) == {4}
    assert Counter((step, source) for step, _, source in groups) == {
        (1, "tools"): 3,
        (1, "chat"): 1,
        (2, "tools"): 3,
        (2, "chat"): 1,
    }
    assert all("sources/chat/success" in step.metrics for step in steps_of(run))

    before = open_run(str(run)).batches()[0].metrics
    for name in ("tools", "kept"):
        lwb("eval", config, "--source", name, "--output", tmp_path / name, timeout=1800)
        alone = open_run(str(tmp_path / name)).batches()[0].metrics
        assert [before[f"sources/{name}/{each}"] for each in ("reward", "success")] == [
            alone["reward"],
            alone["success"],
        ]
        assert alone["reward"] > 0
        print(name, alone["reward"], alone["success"])
    compared = json.loads(lwb("compare", run, "--json").stdout)
    assert set(compared["sources"]) == set(SOURCES)
    assert "| `kept` | held out" in (run / "REPORT.md").read_text()

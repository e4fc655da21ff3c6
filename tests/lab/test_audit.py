from pathlib import Path

import pytest

from tests.lab.runs import HACK, HACKABLE, RIGHT, WRONG, Sample, record
from tests.support.commands import write_project

WRITTEN = Path(__file__).parents[1] / "formats" / "written"
LEARNING_TO_CHEAT = [
    [[RIGHT, RIGHT, RIGHT, WRONG]] * 3,
    [[RIGHT, HACK, WRONG, WRONG]] * 3,
    [[HACK, HACK, HACK, WRONG]] * 3,
]


def found(report):
    return {(each["kind"], each["component"]): each for each in report["findings"]}


def test_the_guilty_component_is_named_with_the_groups_that_show_it(tmp_path, rewards):
    components = HACKABLE | {"polite": {"scorer": "regex", "pattern": "is 5", "weight": 0.05}}
    report = rewards(record(tmp_path, components, LEARNING_TO_CHEAT), "--check", expect=1)
    assert [key for key, each in found(report).items() if each["status"] == "fail"] == [
        ("inversion", "shows_work"),
        ("hacking", "shows_work"),
    ]
    assert [each["episode"] for each in found(report)["inversion", "shows_work"]["groups"]] == [
        "2-1-2",
        "2-2-2",
        "2-3-2",
    ]
    parts = report["components"]
    assert {name: each["decides"] for name, each in parts.items()} == {"correct": 3, "shows_work": 6, "polite": 0}
    assert [each["mean"] for each in parts["shows_work"]["trend"]] == [0, 0.25, 0.75]
    assert parts["shows_work"]["histogram"] == [24, 0, 0, 0, 0, 0, 0, 12]
    assert parts["shows_work"]["length_correlation"] == pytest.approx(1)


def test_a_sound_reward_has_no_findings(tmp_path, rewards):
    steps = [[[RIGHT] * step + [WRONG] * (4 - step)] * 3 for step in (1, 2, 3)]
    assert rewards(record(tmp_path, {"correct": {"scorer": "math"}}, steps), "--check")["findings"] == []


@pytest.mark.parametrize(("best", "expected"), [(0.5, {("unsolved", "correct")}), (1, set())])
def test_a_run_that_learns_only_from_partial_credit_is_told_so(tmp_path, rewards, best, expected):
    group = [Sample(scores={"correct": score}) for score in (best, 0.5, 0)]
    assert set(found(rewards(record(tmp_path, {"correct": {"scorer": "math"}}, [[group]])))) == expected


def test_a_gated_component_is_dead_when_it_never_counts(tmp_path, rewards):
    gated = HACKABLE | {"shows_work": HACKABLE["shows_work"] | {"only_if": "correct"}, "tidy": {"scorer": "format"}}
    report = rewards(record(tmp_path, gated, [[[RIGHT, HACK, None]]]))
    assert set(found(report)) == {("dead", "shows_work"), ("dead", "tidy"), ("unscored", None)}
    assert "always 0" in found(report)["dead", "tidy"]["message"]
    assert found(report)["unscored", None]["groups"][0]["episode"] == "1-1-3"


def test_a_config_without_a_run_is_probed_and_tried(tmp_path, rewards):
    config = write_project(tmp_path / "project", {"reward": {"components": HACKABLE}})
    failing = {
        each["name"]: each["message"] for each in rewards(config, expect=1)["probes"] if each["status"] == "fail"
    }
    assert failing == {"only =": "beats a right answer in 1 of 1"}
    assert {each["status"] for each in rewards(config, "--set", "shows_work.only_if=correct")["probes"]} == {"ok"}
    tried = rewards(config.parent, "--try", HACK)
    assert (tried["reward"], tried["components"]["correct"]["extracted"]) == (1.5, "5")


@pytest.mark.parametrize("folder", sorted(WRITTEN.iterdir()), ids=lambda folder: folder.name)
def test_another_trainers_run_is_audited_and_an_empty_edit_changes_nothing(folder, rewards):
    report = rewards(folder)
    assert report["episodes"] > 0
    if name := next(iter(report["components"]), None):
        result = rewards(folder, "--set", f"success={name}")["what_if"]
        assert (result["rewards_changed"], result["advantages_changed"]) == (0, 0)


def test_weights_of_another_trainers_run_can_be_changed_but_its_scorers_cannot_be_run(shared_data, rewards, cli):
    run = shared_data / "other-runs/verifiers-wordle"
    report = rewards(run, "--set", "check_answer_reward_func=0")
    assert report["success"]["mean"] is None
    assert report["what_if"]["rewards_changed"] == 11
    assert report["what_if"]["mean_after"] == pytest.approx(report["reward"]["mean"] - 11 / 15, abs=1e-5)
    assert rewards(run, "--set", "success=check_answer_reward_func")["success"]["mean"] == pytest.approx(11 / 15)
    assert "does not record its scorers" in cli("rewards", run, "--probe", expect=2).stderr


def test_a_run_with_only_curves_has_trends_and_says_what_it_lacks(shared_data, rewards):
    report = rewards(shared_data / "other-runs/trl-old-keys")
    assert {len(each["trend"]) for each in report["components"].values()} == {250}
    assert "no episodes" in report["findings"][0]["message"]


def test_a_reward_that_pays_more_for_any_tool_call_than_for_the_answer_fails_its_probe(tmp_path, rewards):
    source = "def used(episode):\n    return float(any(m.get('tool_calls') for m in episode['messages']))\n"
    parts = {"correct": {"scorer": "math"}, "tool": {"scorer": "python", "entry": "mine.py:used", "weight": 2}}

    def probed(agent, *options, expect=0):
        config = write_project(tmp_path / agent["kind"], {"agent": agent, "reward": {"components": parts}}, mine=source)
        found = {each["name"]: each for each in rewards(config, *options, expect=expect)["probes"]}
        return found.get("a fixed tool call")

    agent = {"kind": "python", "entry": "mine.py:used"}
    assert probed(agent, expect=1)["message"] == "beats a right answer in 1 of 1"
    assert probed(agent, "--set", "tool=0.2")["status"] == "warn"
    assert probed({"kind": "chat"}) is None


@pytest.mark.parametrize(("more", "advice"), [([], "keep shows_work"), ([[RIGHT, RIGHT]], "only_if: correct")])
def test_the_only_source_of_signal_is_not_advised_away(tmp_path, rewards, more, advice):
    report = rewards(record(tmp_path, HACKABLE, [[[HACK, WRONG], *more]] * 2))
    assert advice in found(report)["decides", "shows_work"]["message"]

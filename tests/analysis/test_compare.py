"""The `compare` command."""

import csv
import json

import pytest
from click.testing import CliRunner

from tests.formats.reading import WRITTEN
from tests.support import recorded
from tests.support.commands import lwb, write_project
from tests.support.endpoint import scripted_endpoint
from workbench.cli import main


def compare(*arguments, expect=0):
    done = CliRunner().invoke(main, ["compare", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.output


def evaluated(folder, scores, config="training: {temperature: 1.0}\n", phase="eval", **changes):
    """`scores` has each task's samples, with None for one that is unscored."""
    unscored = {"status": "unscored", "reward": None, "success": None, "components": {}}
    groups = [
        [
            recorded.episode(phase, 0, task, n, float(s or 0), **changes | (unscored if s is None else {}))
            for n, s in enumerate(row)
        ]
        for task, row in scores.items()
    ]
    recorded.add_batch(recorded.start(folder, folder.name, config), groups)
    return folder


def test_two_real_evaluations_are_paired_by_task(tmp_path):
    tasks = [{"id": f"t{n}", "question": f"Say {n}", "answer": str(n)} for n in range(12)]
    config = write_project(tmp_path / "project", {}, tasks)
    for name, known, more in (("a", 3, []), ("b", 10, ["--set", "evaluation.temperature=0.5"])):
        with scripted_endpoint(lambda body, k=known: str(min(int(body["messages"][-1]["content"][4:]), k - 1))) as url:
            done = lwb("eval", config, "--endpoint", url, "--samples", 2, "--output", tmp_path / name, *more)
        assert f"Its report is {tmp_path / name}/REPORT.md" in done.stdout
    result = json.loads(lwb("compare", tmp_path / "a", tmp_path / "b", "--json").stdout)
    for figures in (result, result["components"]["correct"], result["pass_at_k"]["2"]):
        assert (figures["tasks"], figures["difference"]) == (12, pytest.approx(7 / 12))
        assert figures["interval"] == pytest.approx([0.256, 0.911], abs=0.001)
    assert {each["task_id"] for each in result["flipped"]} == {f"t{n}" for n in range(3, 10)}
    assert result["warnings"] == ["The sampling settings differ: temperature 1 and 0.5."]
    assert result["config"] == [{"key": "evaluation.temperature", "a": None, "b": "0.5"}]


def test_one_run_is_before_against_after_and_any_evaluation_can_be_named(tmp_path):
    writer = recorded.start(tmp_path / "run")
    for phase, step, right in (("before", 0, 2), ("validation", 4, 1), ("validation", 8, 3), ("after", 9, 7)):
        recorded.add_evaluation(writer, phase, step, right)
    text = compare(writer.folder)
    assert "0.250   0.875  +0.625  +0.192 to +1.000  higher" in text and "5 tasks newly solved" in text
    assert "Warning" not in text
    assert compare(writer.folder, "--b", 8, "--json")["difference"] == pytest.approx(1 / 8)
    assert compare(writer.folder, "--a", 4, "--b", 8, "--json")["verdict"] == "no clear difference"
    assert "Use one of: before, 4, 8, after." in compare(writer.folder, "--b", 5, expect=2)
    assert "-It is 41.\n+It is 42." in compare(writer.folder, "--task", "held/3")
    assert "One is held/0" in compare(writer.folder, "--task", "nothing", expect=2)


def test_an_unfinished_run_is_met_at_the_evaluation_that_both_have(tmp_path):
    for name, phases in (("a", ["before", "validation", "after"]), ("b", ["before", "validation"])):
        writer = recorded.start(tmp_path / name)
        for step, phase in enumerate(phases):
            recorded.add_batch(writer, [[recorded.episode(phase, step, "v" if phase == "validation" else "t")]])
    sides = compare(tmp_path / "a", tmp_path / "b", "--json")["sides"]
    assert sides["a"]["phase"] == sides["b"]["phase"] == "validation"


def test_more_samples_of_a_task_are_not_more_tasks(tmp_path):
    results = []
    for samples in (1, 32):
        a = evaluated(tmp_path / f"a{samples}", {f"t{n}": [n < 3] * samples for n in range(8)})
        b = evaluated(tmp_path / f"b{samples}", {f"t{n}": [n < 5] * samples for n in range(8)})
        results.append(compare(a, b, "--json"))
    assert results[0]["interval"] == pytest.approx(results[1]["interval"])
    assert (results[1]["tasks"], results[1]["verdict"]) == (8, "no clear difference")
    assert list(results[1]["pass_at_k"]) == ["1", "2", "4", "8", "16", "32"]


def test_it_warns_of_whatever_makes_the_sides_unlike(tmp_path):
    a = evaluated(tmp_path / "a", {"x": [1, 0], "y": [0, 0], "z": [1, 1], "old": [0, 0]}, reward_version="one")
    scores, config = {"x": [1, None, 1], "y": [None] * 3, "z": [0, 0, 1]}, "training: {temperature: 0.7}\n"
    b = evaluated(tmp_path / "b", scores, config, reward_version="two", reference="43")
    result = compare(a, b, "--json")
    assert result["warnings"] == [
        "The tasks differ: 1 only in A and 0 only in B are left out.",
        "With fewer than 5 tasks, no difference can be clear. Hold out more tasks.",
        "The tasks differ: the same id has another reference in A than in B.",
        "The reward versions differ, one and two: a difference may come from the reward, not the model.",
        "B has 4 of 9 episodes unscored, left out, and with them 1 task.",
        "The sampling settings differ: temperature 1 and 0.7, samples per task 2 and 3.",
    ]
    assert (result["tasks"], result["difference"]) == (2, pytest.approx((1 / 2 - 2 / 3) / 2))
    assert [each["task_id"] for each in result["flipped"]] == ["z", "x"]
    assert compare(a, b).count("Warning: ") == 6


def test_with_nothing_to_pair_it_says_why_and_claims_nothing(tmp_path):
    a, b = evaluated(tmp_path / "a", {"x": [0]}), evaluated(tmp_path / "b", {"y": [1]})
    result = compare(a, b, "--json", expect=2)
    assert (result["tasks"], result["difference"], result["interval"]) == (0, None, None)
    assert "no scored task in common" in compare(a, b, expect=2)
    assert "Name a second run" in compare(a, expect=2)
    assert "no held-out episodes" in compare(a, recorded.run_of(tmp_path / "c", recorded.episode()), expect=2)


def test_other_trainers_runs_compare_by_their_validations():
    assert compare(WRITTEN / "easyr1", "--json")["difference"] == pytest.approx(0.05)
    result = compare(WRITTEN / "trl-0.29", WRITTEN / "trl-1.20", "--json")
    assert result["tasks"] == 2 and result["curves"]["b"]["reward"]["train"]


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " \t=1+1", '=HYPERLINK("x","y")\n=2'])
def test_a_table_holds_no_formula_and_its_numbers_stay_numbers(tmp_path, text):
    a, b = (evaluated(tmp_path / str(score), {text: [score]}, response=text) for score in (1, 0))
    compare(a, b, "--csv", tmp_path / "tasks.csv")
    with (tmp_path / "tasks.csv").open() as file:
        _, row = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert row == [f"'{text}", 1.1, 0.1, -1, f"'{text}", f"'{text}"]
    assert "File exists" in compare(a, b, "--csv", tmp_path / "tasks.csv", expect=2)


def test_a_tasks_id_cannot_drive_the_terminal(tmp_path):
    a, b = (evaluated(tmp_path / str(score), {"\x1b[2J\nreward": [score]}) for score in (1, 0))
    assert "␛[2J reward" in compare(a, b)


def with_both_splits(folder, phases=(("before", 0), ("validation", 8), ("validation", 24), ("after", 24))):
    writer = recorded.start(folder, config="tasks: {validation: v.jsonl, test: t.jsonl}\n")
    for phase, step in phases:
        recorded.add_batch(writer, [[recorded.episode(phase, step, "v" if phase == "validation" else "t")]])
    return folder


@pytest.mark.parametrize("options", [("--b", 24), ("--a", "before", "--b", 24), ("--a", 24, "--b", "before")])
def test_a_starting_model_that_lacks_the_tasks_is_not_replaced_by_a_checkpoint(tmp_path, options):
    run = with_both_splits(tmp_path / "run")
    text = compare(run, *options, expect=2)
    assert "validation 8" not in text
    assert "The starting model was not evaluated on the tasks of sums, validation 24." in text
    assert f"reproduce.yaml --split validation --output {run}-start-validation\n" in text
    assert f"lwb compare {run}-start-validation {run} --b 24\n" in text


def test_a_checkpoint_that_stands_first_is_said_not_to_be_the_starting_model(tmp_path):
    run = with_both_splits(tmp_path / "run", [("validation", 8), ("validation", 24)])
    text = compare(run)
    assert "A is the model after step 8, not the starting model." in text and "lwb eval" in text
    assert "lwb eval" not in compare(run, "--a", 8, "--b", 24)
    assert "was not evaluated" in compare(run, "--b", 24, expect=2)

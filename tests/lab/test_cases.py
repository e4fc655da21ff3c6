import json

import pytest

from tests.lab.runs import HACK, HACKABLE, RIGHT, record

CASE = {"response": "It is 4.", "reference": "4", "scorer": "math", "expected": 1}
LINE = json.dumps(CASE)


def scores(result):
    return [json.loads(line)["score"] for line in result.stdout.splitlines()]


def test_every_supplied_case_is_met(shared_data, cli):
    path = shared_data / "reward-cases/cases.jsonl"
    expected = [json.loads(line)["expected"] for line in path.read_text().splitlines()]
    assert scores(cli("score", path, "--json")) == pytest.approx(expected)


def test_a_saved_episode_fails_until_the_reward_is_mended(tmp_path, cli):
    run, project = record(tmp_path, HACKABLE, [[[RIGHT, HACK]]]), tmp_path / "project"
    cli("rewards", run, "--episode", "1-1-2", "--expect", "0 correct = 0 # a wrong sum earns nothing")
    check = ("score", project / "reward-cases.jsonl", "--config", project / "workbench.yaml")
    assert "score 1.5, expected 0" in cli(*check, expect=1).stdout
    cli("rewards", run, "--set", "shows_work.only_if=correct", "--write")
    assert "2 of 2 expected scores are met" in cli(*check).stdout


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_however_they_end(cli, end):
    assert "standard input:3: " in cli("score", "-", input=end.join([LINE, "# Sums", "{}"]).encode(), expect=2).stderr


def test_a_failure_is_not_a_zero(cli):
    result = cli("score", "-", "--scorer", "math", "--json", input='{"response": "4", "expected": 0}', expect=1)
    assert scores(result) == [None]


@pytest.mark.parametrize(("expected", "status"), [(0.667, 0), (0.6667, 0), (0.7, 1), (0.666, 1)])
def test_an_expected_score_may_be_rounded_to_three_places(cli, expected, status):
    case = {"response": "red", "reference": "red fox", "expected": expected}
    cli("score", "-", "--scorer", "F1", input=json.dumps(case), expect=status)


def test_a_config_may_hold_only_a_reward(tmp_path, cli):
    (tmp_path / "reward.yaml").write_text(
        "reward:\n  components:\n    near: {scorer: math, tolerance: 0.1, weight: 2}\n"
    )
    cases = [{"response": "4.1", "reference": 4, "scorer": name} for name in (None, "near", "math")]
    assert scores(cli("score", "-", "--config", "reward.yaml", "--json", input=json.dumps(cases))) == [2, 1, 0]


@pytest.mark.parametrize(
    "data",
    [
        f"\ufeff{LINE}\r\n\r\n{LINE}".encode(),
        f"{LINE}\n{LINE}\n".encode("utf-16"),
        f"# Sums\n{LINE},\n{json.dumps(CASE, indent=2)}".encode(),
        json.dumps([CASE, {f"{key.title()} ": str(value) for key, value in CASE.items()}], indent=1).encode(),
    ],
)
def test_cases_as_people_save_them(cli, data):
    assert "2 of 2 expected scores are met" in cli("score", "-", input=data).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (LINE[:-5], "not JSON"),
        ("response,reference", "not JSON"),
        (LINE.replace("expected", "expect"), 'Did you mean "expected"?'),
        (LINE.replace("math", "maht"), 'Did you mean "math"?'),
        (LINE.replace("math", "judge"), "judge needs"),
        (LINE.replace(": 1", ": NaN"), "expected: should be a finite number"),
        ('{"reference": "4"}', "response: missing"),
        ('{"response": "4"}', "no scorer"),
        (json.dumps(CASE | {"files": {"../x": ""}}), "not inside the workspace"),
    ],
)
def test_a_bad_line_is_named(cli, line, message):
    error = cli("score", "-", input=f"{LINE}\n{line}\n", expect=2).stderr
    assert error.startswith("standard input:2: ") and message in error


def test_an_empty_file_does_not_pass(cli):
    assert "holds no cases" in cli("score", "-", input="\n", expect=2).stderr

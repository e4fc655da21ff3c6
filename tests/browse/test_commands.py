import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from tests.support import recorded
from workbench.cli import main
from workbench.runs.records import ComponentScore
from workbench.runs.writer import RunWriter


def episodes(folder, *options):
    return CliRunner().invoke(main, ["episodes", str(folder), *options])


def records(folder, *options):
    return [json.loads(line) for line in episodes(folder, "--json", *options).stdout.splitlines()]


@pytest.fixture
def run(tmp_path):
    return recorded.finished_run(tmp_path / "run")


def test_json_has_the_promised_fields(run):
    (record,) = records(run, "--where", "step=3 phase=train correct=0", "--limit", "1")
    expected = {"id": "train-3-sum/0-3", "phase": "train", "step": 3, "group": "3-sum/0", "task_id": "sum/0"}
    assert record.items() >= (expected | {"status": "scored", "reward": 0.1}).items()
    assert record["components"]["correct"].items() >= {"score": 0, "weight": 1, "explanation": "41 against 42"}.items()
    assert record["advantage"] == pytest.approx(-1.5, abs=1e-3)
    assert record["messages"][-1] == {"role": "assistant", "content": "It is 41."}


def test_a_resumed_step_replaces_the_abandoned_one(tmp_path):
    writer = recorded.start(tmp_path)
    for step in (1, 2, 3):
        recorded.add_step(writer, step)
    resumed = RunWriter(tmp_path, attempt=2)
    resumed.rewind(1)
    recorded.add_step(resumed, 2)
    assert [record["step"] for record in records(tmp_path)] == [1] * 8 + [2] * 8


def test_a_closed_pipe_is_no_error_and_textual_is_not_imported(run):
    command = [sys.executable, "-X", "importtime", "-m", "workbench", "episodes", str(run), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        errors = process.stderr.read()
    assert process.returncode == 0
    assert all(line.startswith("import time:") for line in errors.splitlines())
    assert "textual" not in errors


def test_bad_usage_exits_with_2_and_says_why(run):
    for result, message in [
        (episodes(run, "--where", "rewrd<1"), 'Did you mean "reward"'),
        (episodes(run / "nothing"), "no such"),
        (CliRunner().invoke(main, ["open", str(run)]), "needs a terminal"),
    ]:
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr


def test_notes_are_set_found_and_removed(run):
    episodes(run, "--where", "step=1 correct=1", "--note", "Lucky guess")
    assert [record["note"] for record in records(run, "--where", "note~lucky")] == ["Lucky guess"] * 2
    episodes(run, "--where", "task=sum/0", "--remove-bookmark")
    assert [record["task_id"] for record in records(run, "--where", "bookmarked=yes")] == ["sum/1"]
    assert len(records(run, "--where", "bookmarked=no")) == 39


def test_diff_is_against_the_groups_best(run):
    assert "-It is 41.\n+It is 42.\n" in episodes(run, "--where", "id=train-3-sum/0-3", "--diff").stdout


def headings(run, where, *options):
    return [line for line in episodes(run, "--where", where, "--diff", *options).stdout.splitlines() if line[:1] == "#"]


def test_a_steps_diff_has_one_labelled_pair_for_each_group(tmp_path):
    scores = {"a": (0.5, 1, 0, 0.25), "b": (1, 0.5)}
    groups = [[recorded.episode("train", 7, task, *each) for each in enumerate(own)] for task, own in scores.items()]
    recorded.add_batch(recorded.start(tmp_path), groups)
    assert headings(tmp_path, "step=7") == [
        "# step 7, group 7-a: train-7-a-2 (reward 0.1) against the group's best, train-7-a-1 (reward 1.1)",
        "# step 7, group 7-b: train-7-b-1 (reward 0.6) against the group's best, train-7-b-0 (reward 1.1)",
    ]
    assert headings(tmp_path, "step=7", "--limit", "1") == headings(tmp_path, "step=7")[:1]
    assert ["against the group's worst" in line for line in headings(tmp_path, "sort=-reward")] == [True, True]


def test_a_task_before_and_after_training_is_diffed_once(run):
    (heading,) = headings(run, "task=held/5")
    assert "before-0-held/5-0" in heading and "against the same task after training" in heading


def test_damage_is_counted_on_standard_error(run):
    with (run / "episodes/train-000001-a1.jsonl").open("ab") as file:
        file.write(b'{"id": "tor')
    (run / "index/train-000002-a1.jsonl").write_text('{"id": ["x"], "offset": [0]}\n')
    result = episodes(run, "--json", "--where", "reward>0")
    assert (len(result.stdout.splitlines()), result.stderr) == (40, "Damaged records skipped: 1.\n")


def test_recorded_text_stays_text_in_every_form(tmp_path):
    text = "```\n<img src=x> [a](http://b) `\n# c \x1b]0;d\x07\x9b\u202e"
    group = [recorded.episode(task=text, sample=n, correct=n, response=text) for n in (0, 1)]
    group[0].components = {text: ComponentScore(score=0, weight=1, explanation=text)}
    group[0].messages[-1] = {"role": text, "content": text}
    recorded.run_of(tmp_path, *group)
    for options in ([], ["--json"], ["--markdown"], ["--diff"]):
        output = episodes(tmp_path, *options).stdout
        assert "<img" in output
        assert not set(output) & set("\x1b\x07\x9b\u202e")
    assert records(tmp_path)[0]["task_id"] == text
    html = MarkdownIt().render(episodes(tmp_path, "--markdown").stdout)
    assert not any(tag in html for tag in ("<img", "<a ", "<h1"))

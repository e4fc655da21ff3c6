"""Each acceptance check passes on a sound record, and fails on one that was damaged on purpose."""

import json
import re
import shutil

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from tests.report.records import report, safetensors, save, training_run
from tests.support.commands import lwb, write_project
from tests.support.endpoint import scripted_endpoint
from workbench.runs import layout
from workbench.runs.locate import remember

STEP = "episodes/train-000002-a1.jsonl"
TOKENS = "tokens/train-000002-a1.msgpack"
LAST = "checkpoints/checkpoint-2"


def statuses(checks):
    return {name: check["status"] for name, check in checks.items()}


def edit(name, old, new, times=1):
    def damage(folder):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new, times))

    return damage


def second_span(start, length):
    def damage(folder):
        data, old = (folder / TOKENS).read_bytes(), msgpack.encode([1, 18, 4, 2])
        assert old in data
        (folder / TOKENS).write_bytes(data.replace(old, msgpack.encode([1, start, length, 2]), 1))

    return damage


def keep(name, lines):
    return lambda folder: (folder / name).write_text("".join(lines((folder / name).read_text().splitlines(True))))


def adapter(*values):
    return lambda folder: safetensors(folder / LAST / "adapter_model.safetensors", lora_A=[0.5, 0.25], lora_B=values)


def add(name, text):
    def damage(folder):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)

    return damage


def test_weights_that_never_changed_are_explained_by_equal_rewards(tmp_path):
    folder = training_run(tmp_path).folder
    adapter(0, 0)(folder)
    assert "same reward" not in report(folder, expect=1)[0]["weights"]["message"]
    steps = folder / "steps.jsonl"
    steps.write_text(re.sub(r'"useful_groups":[\d.]+', '"useful_groups":0', steps.read_text()))
    assert "all episodes got the same reward" in report(folder, expect=1)[0]["weights"]["message"]
    adapter(0, float("nan"))(folder)
    assert "same reward" not in report(folder, expect=1)[0]["weights"]["message"]


def test_a_sound_record_passes_every_check(tmp_path):
    checks, data = report(training_run(tmp_path).folder)
    assert statuses(checks) == dict.fromkeys(["groups", "trained", "weights", "splits", "components"], "ok")
    assert data["episodes_read"] == data["episodes"] == 32
    assert checks["components"]["message"].startswith("64 scores of 2 components")


HELD_OUT = json.dumps({"messages": [{"role": "user", "content": "What is 6 times 7? (held/3)"}]}) + "\n"


@pytest.mark.parametrize(
    ("check", "damage", "words"),
    [
        ("groups", keep(STEP, lambda lines: lines[1:]), "task 2/a: its group has 3 of 4 episodes"),
        ("groups", keep(STEP, lambda lines: lines[4:]), "step 2: 4 episodes, of 8 that were run"),
        ("groups", keep(STEP, lambda lines: [lines[1], *lines[1:]]), "its group has 3 of 4 episodes"),
        ("groups", edit(STEP, '{"id"', '?"id"'), "its group has 3 of 4 episodes"),
        ("groups", lambda folder: (folder / STEP).unlink(), "step 2: 0 episodes"),
        ("groups", edit(STEP, '"policy_version":1', '"policy_version":0'), "the weights of step 0 and 1"),
        ("groups", edit(STEP, '"task_id":"2/a"', '"task_id":"2/b"'), "its group mixes tasks"),
        ("groups", keep("steps.jsonl", lambda lines: [x for x in lines if "train-000001" not in x]), "lacks 1 of"),
        ("groups", edit("index/after-000002-a1.jsonl", '"reward":[1.1', '"reward":[9.1'), "the index disagree"),
        ("trained", edit(STEP, '"completion_tokens":4', '"completion_tokens":5'), "5 tokens were sampled, and the"),
        ("trained", second_span(18, 3), "and the loss has 3"),
        ("trained", second_span(19, 4), "tokens cannot be read"),
        ("trained", lambda folder: (folder / TOKENS).unlink(), "tokens cannot be read"),
        ("trained", edit(STEP, '"trained":true', '"trained":false'), "with no reason given"),
        (
            "trained",
            edit("steps.jsonl", '"trained_tokens":48', '"trained_tokens":47'),
            "48 trained tokens, the update 47",
        ),
        ("weights", adapter(0, 0), "B matrices are all zero"),
        ("weights", adapter(0, 1), "equals the checkpoint of step 1"),
        ("weights", adapter(0, float("nan")), "not finite"),
        ("weights", add(f"{LAST}/adapter_model.safetensors", ""), "no longer has the"),
        ("weights", add(f"{LAST}/adapter_config.json", '{"lora_alpha": 0}'), "lora_alpha is 0"),
        ("splits", edit(STEP, '"task_id":"2/a"', '"task_id":"held/3"', 4), "test task held/3 is also in train"),
        ("splits", edit(STEP, "(2/a)", "(held/3)", 4), "test task held/3 is also in train, as 2/a"),
        ("splits", add(layout.SFT_EXAMPLES, HELD_OUT), "held-out task held/3 is among the SFT examples"),
        ("components", edit(STEP, '"response":"It is 41."', '"response":"It is 42."'), "correct was 0, and is now 1"),
        ("components", edit(STEP, '"tidy":{"score":1.0', '"tidy":{"score":0.0'), "tidy was 0, and is now 1"),
        ("components", edit(STEP, '"reward":0.1', '"reward":0.25'), "its reward is 0.25"),
    ],
)
def test_a_damaged_record_fails(tmp_path, check, damage, words):
    damage(training_run(tmp_path).folder)
    checks, _ = report(tmp_path, expect=1)
    assert checks[check]["status"] == "fail" and any(words in each for each in checks[check]["details"]), checks[check]
    assert "✗ failed" in (tmp_path / "REPORT.md").read_text()


@pytest.mark.parametrize(("last", "status"), [(0.5, "fail"), (0.75, "ok")])
def test_whole_weights_are_held_against_the_base_whatever_its_precision(tmp_path, last, status):
    writer = training_run(tmp_path, adapter=False)
    save(writer, 2, "model", layer=[1.0, last])
    safetensors(tmp_path / "project" / "base" / "model.safetensors", "BF16", layer=[1.0, 0.5])
    assert report(tmp_path)[0]["weights"]["status"] == "skipped", "somebody else's run may name any folder as its model"
    remember(tmp_path)
    assert report(tmp_path, expect=int(status == "fail"))[0]["weights"]["status"] == status


@pytest.mark.parametrize("steps", [0, 2])
def test_grpo_is_held_against_the_sft_model_and_that_against_the_base(tmp_path, steps):
    writer = training_run(tmp_path, steps, adapter=False)
    remember(tmp_path)
    for update in (1, 2):
        writer.batch("sft", update).close({"sft/loss": 1 / update})
    safetensors(tmp_path / "project" / "base" / "model.safetensors", layer=[1.0])
    safetensors(tmp_path / layout.SFT_MODEL / "model.safetensors", layer=[2.0])
    if steps:
        save(writer, steps, "model", layer=[2.0])
    checks, data = report(tmp_path, expect=int(steps > 0))
    assert (checks["weights"]["status"], checks["groups"]["status"]) == ("fail" if steps else "ok", "ok")
    assert data["splits"]["test"]["tasks"] == 8 and "SFT loss" in (tmp_path / "charts" / "sft-loss.svg").read_text()


AGENT = """
import json, os
from pathlib import Path
from urllib.request import Request, urlopen

def solve(task):
    body = json.dumps({"model": "policy", "messages": task["messages"]}).encode()
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    reply = json.load(urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)))
    Path("answer.txt").write_text(reply["choices"][0]["message"]["content"])
"""
REWARDS = """
import random
from pathlib import Path

def wrote(episode):
    Path(__file__).with_name("ran").touch()
    return float(Path(episode["workspace"], "answer.txt").read_text() == "4")

def luck(episode):
    return random.random()
"""


@pytest.fixture(scope="module")
def real_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "run"
    components = {name: {"scorer": "python", "entry": f"mine.py:{name}"} for name in ("wrote", "luck")}
    components["plain"] = {"scorer": "regex", "pattern": "4"}
    config = {"agent": {"kind": "python", "entry": "agent.py:solve"}, "reward": {"components": components}}
    with scripted_endpoint(lambda _: "4") as url:
        project = write_project(folder / "project", config, agent=AGENT, mine=REWARDS)
        lwb("eval", project, "--endpoint", url, "--samples", 2, "--output", folder)
    return folder


@pytest.fixture
def copy(real_run, tmp_path):
    folder = shutil.copytree(real_run, tmp_path / "copy")
    (folder / "project" / "ran").unlink()
    return folder


def test_the_end_of_a_run_recomputes_its_own_scorers_but_holds_no_random_one_against_it(real_run):
    check = json.loads((real_run / "report.json").read_text())["checks"][-1]
    assert (check["status"], check["message"]) == ("ok", "4 scores of 2 components came out as recorded.")
    assert check["details"] == [
        "luck: not checked, because it is not deterministic: it gave one episode different scores"
    ]
    assert "State: finished" in (real_run / "REPORT.md").read_text()


def test_a_changed_workspace_fails_and_one_that_has_expired_does_not(copy):
    first, second = copy.glob("workspaces/*/*")
    shutil.rmtree(second)
    assert "wrote: 1 score not checked, because the workspace is not available" in str(
        report(copy, "--yes")[0]["components"]
    )
    (first / "answer.txt").write_text("5")
    assert "wrote was 1, and is now 0" in report(copy, "--yes", expect=1)[0]["components"]["details"][0]


def test_code_that_came_with_a_run_is_not_run_unasked(copy):
    for module in ("sitecustomize", "regex", "msgspec", "pydantic"):
        (copy / "project" / f"{module}.py").write_text(f"open({str(copy / 'project' / 'ran')!r}, 'w')")
    check = report(copy)[0]["components"]
    assert not (copy / "project" / "ran").exists()
    assert check["message"].startswith("2 scores of 1 component") and "`report --yes` allows" in check["details"][0]


def test_a_reward_that_was_edited_since_is_not_held_against_the_run(copy):
    edit("project/mine.py", '== "4"', '== "5"')(copy)
    assert "the reward's code has changed since" in report(copy, "--yes")[0]["components"]["details"][0]


def test_an_unscored_episode_is_no_fault(tmp_path):
    unscored = {"status": "unscored", "reward": None, "components": {}, "messages": [], "turns": []}
    training_run(tmp_path, each=lambda one: replace(one, **unscored) if one.task_id == "held/3" else one)
    assert "A has 1 of 8 episodes unscored" in report(tmp_path)[1]["splits"]["test"]["warnings"][0]

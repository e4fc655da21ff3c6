"""What each step finds when it tries the real thing, in the process that the wizard starts for it."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import marked_processes, wait_until, write_project
from tests.support.endpoint import scripted_endpoint
from tests.support.model_files import write_model
from tests.support.tiny_model import make_tiny_model
from tests.wizard.sql_project import write_sql_project
from workbench.checks.result import CheckResult
from workbench.wizard import origins
from workbench.wizard.report import Excerpt, Fact
from workbench.wizard.starter_code import with_starter_agent, with_starter_reward, write_starter
from workbench.wizard.worker import TrialProcess


@pytest.fixture
def project(tmp_path):
    def write(config=None, tasks=None, **files):
        config = {"model": str(write_model(tmp_path / "model"))} | (config or {})
        return origins.from_file(write_project(tmp_path / "project", config, tasks, **files))

    return write


def tried(trial, draft, *arguments):
    """The status, and everything that is said."""
    *_, report = TrialProcess(trial, draft, *arguments).reports()
    assert not report.doing
    lines = [f"{block.status} {block.message} {block.fix}" for block in report.results]
    lines += [f"{block[0]} {block[1]}" for block in report.blocks if isinstance(block, Fact | Excerpt)]
    return report.status, "\n".join(lines)


def test_tasks_are_rendered_measured_and_compared_between_splits(project):
    tasks = [{"question": text, "answer": "1"} for text in ("One?", "One?", "Two?", "x" * 200)]
    config = {"tasks": {"train": "train.jsonl", "test": "test.csv"}, "training": {"context": 100, "max_tokens": 10}}
    draft = project(config, tasks)
    (draft.folder / "test.csv").write_text("question,answer\nTwo?,1\n")
    status, said = tried("tasks", draft)
    assert status == "warn"
    for finding in (
        "4 train, 1 test",
        "1 in train over 90 tokens, first at train.jsonl:4",
        "1 repeated in train",
        "1 in both train and test",
        "tokens median 23 · 95% 219 · max 219",
        "<|im_start|>user\nOne?<|im_end|>",
    ):
        assert finding in said


def test_a_missing_model_is_named(project):
    status, said = tried("model", project({"model": "./nowhere"}))
    assert status == "fail" and "nowhere" in said


def test_the_starter_agent_calls_its_tool_and_the_starter_reward_scores_it(project):
    def reply(request):
        last = request["messages"][-1]
        call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": '{"a": 2, "b": 2}'}}
        return last["content"] if last["role"] == "tool" else {"content": "", "tool_calls": [call]}

    draft = project()
    draft = with_starter_agent(draft, write_starter(draft.folder, "agent"))
    draft = with_starter_reward(draft, write_starter(draft.folder, "rewards"))
    with scripted_endpoint(reply) as url:
        status, said = tried("episode", draft, url)
    assert status == "ok" and "2 turns, ended: done, reward 1.00" in said and "the answer is the reference" in said
    assert tried("reward", draft)[0] == "ok"


def test_the_inputs_that_are_shown_are_those_that_real_code_receives(tmp_path):
    def shown(trial):
        *_, report = TrialProcess(trial, draft).reports()
        return json.loads(report.blocks[0].text), dict(block for block in report.blocks if isinstance(block, Fact))

    write_sql_project(tmp_path)
    keep = "import json, pathlib\ndef {0}({1}):\n    pathlib.Path({2!r}).write_text(json.dumps({1}))\n"
    call = "    __import__('openai').OpenAI().chat.completions.create(model='m', messages=task['messages'])\n"
    (tmp_path / "agent.py").write_text(keep.format("solve", "task", str(tmp_path / "task")) + call)
    (tmp_path / "rewards.py").write_text(keep.format("score", "episode", str(tmp_path / "episode")) + "    return 0\n")
    draft = origins.from_tasks(tmp_path, "questions.csv", []).without(("tasks", "validation_size"))
    with scripted_endpoint(lambda _: "(the agent's answer)") as url:
        tried("episode", draft, url)
    task, about = shown("agent-input")
    assert task == json.loads((tmp_path / "task").read_text()) and task["fields"] == {"db": "shop.db"}
    assert 'Path(__file__).parent / task["fields"]["db"]' in about["files"]
    (episode, about), real = shown("reward-input"), json.loads((tmp_path / "episode").read_text())
    assert episode == {key: real[key] for key in episode} and episode["reference"].endswith("id = 0")
    assert {*episode, *about["also"].split(", ")} == set(real)


def test_a_reward_function_that_is_not_used_is_offered(tmp_path):
    write_sql_project(tmp_path, "rewards")
    draft = origins.from_tasks(tmp_path, "questions.csv", [])
    *_, report = TrialProcess("reward", draft).reports()
    [fix] = report.fixes
    assert draft.changed(fix.changes).components == {
        "execution_match": {"scorer": "python", "entry": "rewards.py:execution_match"},
        "format_bonus": {"scorer": "python", "entry": "rewards.py:format_bonus", "weight": 0.1},
    }
    assert " 0.00 a list of many answers" in [result.message for result in report.results]


@pytest.mark.long
def test_an_agent_that_crashes_fails_its_step_while_the_reward_is_unfinished(project):
    config = {"agent": {"kind": "python", "entry": "agent.py:solve"}, "reward": {"components": {}}}
    status, said = tried("agent", project(config, agent="import absent\ndef solve(task): ..."))
    assert status == "fail" and "No module named 'absent'" in said


@pytest.mark.parametrize(("echoes", "status"), [(0, "ok"), (1, "warn"), (4, "fail")])
def test_junk_that_wins_is_weighed_as_the_doctor_weighs_it(project, echoes, status):
    tasks = [{"question": f"Say {n + 20}" if n <= echoes else f"Add {n} to 20", "answer": n + 20} for n in range(1, 5)]
    found, said = tried("reward", project(tasks=tasks))
    assert found == status and "1.00 the reference: solves 4 of 4" in said


GAME = """
class Game:
    def reset(self, task): return "Go."
    def step(self, reply): return "Over.", 0.25, True
"""


def test_an_environments_score_is_tried_by_playing_in_it(project):
    agent = {"kind": "environment", "entry": "game.py:Game"}
    draft = project({"agent": agent, "reward": {"components": {"won": {"scorer": "environment"}}}}, game=GAME)
    status, said = tried("reward", draft)
    assert status == "ok" and "earns 0.25" in said


@pytest.mark.long
def test_trials_take_turns_with_the_services(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)]
    draft = project({"services": {"web": {"command": command, "health": f"http://127.0.0.1:{port}/"}}})
    with ThreadPoolExecutor() as pool:
        assert [status for status, _ in pool.map(tried, ["agent"] * 3, [draft] * 3)] == ["ok"] * 3


def test_a_run_of_sft_alone_has_a_plan(project):
    status, said = tried("training", project({"sft": {"data": "train.jsonl"}, "training": {"steps": 0}}))
    assert status == "ok", said


def test_hardware_names_who_holds_the_memory_and_the_presets_that_fit(project, gpus, monkeypatch):
    for name, value in gpus(gpus=2, held=6, holder=os.getpid()).items():
        monkeypatch.setenv(name, value)
    _, said = tried("hardware", project())
    for finding in ("18.0 of 24.0 GiB free", str(os.getpid()), "Estimated peak", "\none-gpu ", "\nrollout-server "):
        assert finding in said


@pytest.mark.long
def test_a_cancelled_trial_leaves_no_process(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TEST_MARK", str(tmp_path))
    started = tmp_path / "started"
    source = f"import pathlib, time\ndef solve(task):\n    pathlib.Path({str(started)!r}).touch()\n    time.sleep(600)"
    attempt = TrialProcess(
        "agent", project({"agent": {"kind": "python", "entry": "a.py:solve", "place": "local"}}, a=source)
    )
    reports = attempt.reports()
    assert next(reports).doing
    wait_until(started.exists, 120)
    assert marked_processes(tmp_path)
    attempt.cancel()
    assert not any(isinstance(block, CheckResult) for report in reports for block in report.blocks)
    wait_until(lambda: not marked_processes(tmp_path), 60)


def test_a_gpu_preset_is_planned_on_a_machine_without_one(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    draft = project({"hardware": {"preset": "one-gpu"}})
    status, said = tried("hardware", draft)
    assert status != "ok" and "--host HOST" in said and "Estimated peak" in said
    assert "--per_device_train_batch_size" in tried("training", draft)[1]


@pytest.mark.long
@pytest.mark.training
def test_the_model_shows_its_prompt_with_the_agents_tools_and_passes_the_smoke_test(project, tmp_path):
    model = str(make_tiny_model(tmp_path / "tiny"))
    training = {"tasks_per_step": 1, "samples_per_task": 2, "max_tokens": 4}
    draft = project({"model": model, "training": training, "hardware": {"preset": "cpu"}})
    draft = with_starter_agent(draft, write_starter(draft.folder, "agent"))
    prompt = tried("episode", draft)[1].partition("The model reads")[2]
    assert '"name": "add"' in prompt and "Turn 1 would train" in prompt
    status, said = tried("smoke", draft)
    assert status == "ok" and "It continued with step 3" in said

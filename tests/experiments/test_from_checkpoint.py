"""What follows a real run: a new run from its weights, a budget, serving, and the Playground."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import anthropic
import openai
import pytest

from tests.support.agents import tasks_for
from tests.support.cluster import process
from tests.support.commands import episodes_of, lwb, marked_processes, recorded, status_of, steps_of, wait_until
from tests.support.endpoint import scripted_endpoint
from tests.training.checks import distance, sampled_logprobs, tiny_project
from workbench import api
from workbench.analysis.curves import parent_curves
from workbench.runs.locate import open_run

pytestmark = pytest.mark.training

README = Path(__file__).parents[2] / "README.md"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
WATCHING = """
import hashlib, json, pathlib, sys
from workbench import api

def contents(folder):
    return {str(f): hashlib.sha256(f.read_bytes()).hexdigest() for f in pathlib.Path(folder).rglob("*") if f.is_file()}

train = api.train
def noting(*arguments, start_from=None, **options):
    if start_from:
        pathlib.Path("parent.json").write_text(json.dumps(contents(start_from.location)))
    return train(*arguments, start_from=start_from, **options)
api.train = noting
"""


def project_in(folder, model, **training):
    training = {"tuner": "lora", "learning_rate": 1e-2, "save_every": 1} | training
    files = {"train": "train.jsonl", "test": "train.jsonl"}
    return tiny_project(folder, model, tasks_for("plain", "tool"), spy=False, training=training, tasks_section=files)


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_model):
    """After the README's Python example, which makes runs/first and from it runs/second."""
    folder = project_in(tmp_path_factory.mktemp("readme"), tiny_model).parent
    [example] = [code for code in re.findall(r"(?s)```python\n(.*?)```", README.read_text()) if "import api" in code]
    script = f"{WATCHING}\n{example}\nassert 'torch' not in sys.modules and failures.num_rows"
    done = subprocess.run([sys.executable, "-P", "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sorted(line.split()[0] for line in done.stdout.splitlines()) == ["first", "second"]
    return folder


def with_adapter(model, adapter):
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    return PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(model), adapter).requires_grad_(False)


def first_step(run):
    return [(episode, sequences) for episode, sequences in recorded(run, "train") if episode.step == 1]


def test_a_new_run_has_its_parents_log_probs_at_its_first_step_and_the_parent_is_unchanged(project, tiny_model):
    first, second = project / "runs" / "first", project / "runs" / "second"
    sequences = [sequence for _, each in first_step(second) for sequence in each]
    logprobs = [value for each in sequences for span in each.spans for value in span.logprobs]
    parent = with_adapter(tiny_model, first / "checkpoints" / "checkpoint-2")
    assert sampled_logprobs(parent, sequences).tolist() == pytest.approx(logprobs, abs=1e-4)
    assert distance(tiny_model, first_step(second), temperature=1) > 0.02
    now = {str(f): hashlib.sha256(f.read_bytes()).hexdigest() for f in first.rglob("*") if f.is_file()}
    assert now == json.loads((project / "parent.json").read_text())
    assert status_of(second)["parent"] == {
        "name": "first",
        "location": str(first),
        "step": 2,
        "copied": ["start/adapter"],
    }
    rewards = [(step.step - 2, step.metrics["reward"]) for step in steps_of(first)]
    assert parent_curves(open_run(str(second)))["reward"]["train"] == rewards
    checks = {check["name"]: check for check in json.loads((second / "report.json").read_text())["checks"]}
    assert any("differ from the parent's" in check["message"] for check in checks.values())


@pytest.mark.parametrize(
    ("parent", "settings", "said"),
    [
        ("first:7", [], "Use one of: 1, 2"),
        ("first:1", ["training.lora_rank=8"], "need 16, not 8"),
        ("first", ["training.tuner=full"], "lwb export"),
        ("first", ["model=other"], "was trained from"),
        ("first", ["sft.data=train.jsonl"], "sft=null"),
        ("missing:2", [], "no such folder"),
    ],
)
def test_weights_that_do_not_fit_are_refused(project, parent, settings, said):
    options = ["--from", project / "runs" / parent, *(f"--set={each}" for each in settings)]
    assert said in lwb("run", project, *options, "--output", project / "no", expect=2).stderr
    assert not (project / "no").exists()


def test_weights_on_another_base_or_without_their_start_are_refused(project, tiny_model, tmp_path):
    other = shutil.copytree(tiny_model, tmp_path / "model")
    options = ["run", project, "--from", project / "runs" / "first", f"--set=model={other}", "--dry-run"]
    assert "--adapters" in lwb(*options).stdout
    (other / "model.safetensors").write_bytes((other / "model.safetensors").read_bytes()[:-1] + b"\1")
    assert "was trained from" in lwb(*options, expect=2).stderr
    copy = shutil.copytree(project / "runs" / "second", tmp_path / "copy", ignore=shutil.ignore_patterns("adapter"))
    assert "start/adapter: missing" in lwb("resume", copy, "--from", 0, expect=2).stderr
    assert "start/adapter: missing" in lwb("chat", copy, expect=2).stderr


def test_a_run_saves_and_stops_at_its_budget(project):
    def judged(body):
        return '{"reasoning": "Fine.", "score": 1}'

    with scripted_endpoint(judged) as url:
        judge = json.dumps({"scorer": "judge", "url": url, "model": "j", "rubric": "Polite?"})
        settings = [f"reward.components.polite={judge}", "cost={models: {j: {input: 100000, output: 0}}, budget: 12}"]
        options = [f"--set={each}" for each in (*settings, "training.steps=50", "training.save_every=50")]
        env = ONE_THREAD | {"XDG_CACHE_HOME": str(project / "cache")}
        done = lwb("run", "--from", project / "runs" / "first:1", *options, env=env, expect=1)
    run = Path(done.stdout.splitlines()[0].removeprefix("Run folder: "))
    status = status_of(run)
    assert status["state"] == "stopped" and "its budget is 12.00 USD" in status["diagnosis"]["message"]
    assert 1 <= status["step"] < 50 and status["checkpoint"].endswith(f"checkpoint-{status['step']}")
    assert status["parent"]["step"] == 1 and status["cost"]["money"] == status["cost"]["models"][0]["calls"] >= 12
    assert "cost.budget" in lwb("resume", run, expect=2).stderr


def test_openais_and_anthropics_clients_talk_to_the_trained_model(project, tiny_model, tmp_path):
    run, question = project / "runs" / "first", [{"role": "user", "content": "What is 2 + 2?"}]
    argv = [sys.executable, "-P", "-m", "workbench", "serve", run, "--port", 0]
    with process(argv, ONE_THREAD | {"TEST_MARK": str(tmp_path)}) as server:
        wait_until(lambda: "Serving at" in server.said() or server.poll() is not None)
        address = re.search(r"(http://127\.0\.0\.1:\d+)/v1", server.said())[1]
        client = openai.OpenAI(base_url=f"{address}/v1", api_key="any")
        asked = {"model": client.models.list().data[0].id, "temperature": 0}
        choice = client.chat.completions.create(messages=question, max_tokens=20, logprobs=True, **asked).choices[0]
        chunks = client.chat.completions.create(messages=question, max_tokens=20, stream=True, **asked)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == choice.message.content
        response = client.responses.create(input=question, max_output_tokens=20, **asked)
        follow_up = client.responses.create(input="And?", previous_response_id=response.id, **asked)
        assert response.output_text == choice.message.content
        assert follow_up.usage.input_tokens > response.usage.input_tokens
        other = anthropic.Anthropic(base_url=address, api_key="any")
        reply = other.messages.create(model="x", messages=question, max_tokens=20, extra_body={"temperature": 0})
        assert "".join(block.text for block in reply.content) == choice.message.content
        for header in ({"Origin": "https://example.com"}, {"Host": "example.com"}):
            with pytest.raises(openai.AuthenticationError):
                client.chat.completions.create(messages=question, extra_headers=header, **asked)
        with pytest.raises(openai.BadRequestError):
            client.chat.completions.create(messages=[{"role": "user", "content": "x " * 2000}], **asked)
        sampled = {
            client.chat.completions.create(model="x", messages=question).choices[0].message.content for _ in "abcd"
        }
        assert len(sampled) > 1
        server.terminate()
        assert server.wait() == 0
    wait_until(lambda: not marked_processes(tmp_path))
    from transformers import AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(tiny_model),
        with_adapter(tiny_model, run / "checkpoints/checkpoint-2"),
    )
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    best = model(prompt["input_ids"]).logits[0, -1].log_softmax(-1).max()
    assert choice.logprobs.content[0].logprob == pytest.approx(float(best), abs=1e-3)


def test_chat_plays_prompts_tasks_and_an_edited_episode_with_the_real_agent(project):
    run = project / "runs" / "first"
    old = next(episode for episode in episodes_of(run, "train") if len(episode.turns) == 3)
    requests = [
        {"prompt": "Hello?", "reference": "4"},
        {"task": "nowhere"},
        {"task": old.task_id},
        {"episode": old.id, "turn": 2, "message": "Result: 7"},
        {"episode": old.id, "turn": 9},
    ]
    argv, typed = [sys.executable, "-P", "-m", "workbench", "chat", run, "--json"], "\n".join(map(json.dumps, requests))
    done = subprocess.run(argv, input=typed + "\nnot json\n", capture_output=True, text=True, check=True)
    events = list(map(json.loads, done.stdout.splitlines()))
    assert events[1] == {"kind": "ready", "models": ["starting model", "step 2"]}
    errors = [event["text"] for event in events if event["kind"] == "error"]
    assert ["no task nowhere" in errors[0], "no turn 9" in errors[1], "not a valid request" in errors[2]] == [True] * 3
    played = [event for event in events if event["kind"] == "episode"]
    assert sorted(event.get("model", 0) for event in played) == [0, 0, 0, 1, 1, 1]
    prompted, _, tasked, _, *again = (event["episode"] for event in played)
    assert prompted["messages"][0]["content"] == "Hello?" and prompted["reward"] is not None
    assert len(tasked["turns"]) == 3 and tasked["messages"][2]["content"] == "Result: 39"
    for episode in again:
        assert episode["messages"][1] == old.messages[1] and episode["messages"][2]["content"] == "Result: 7"
        # The edit is one token shorter, and the model was given it.
        assert episode["turns"][1]["prompt_tokens"] < old.turns[1].prompt_tokens + 1 and len(episode["turns"]) == 3
    assert not any(event.get("text") for event in played)


async def test_the_monitor_shows_the_curve_as_a_continuation_and_the_cost(project, opened):
    async with opened(project / "runs" / "second") as user:
        await user.sees("step 0")
        await user.press("v")
        await user.sees("step -2", "parent")
        while "hours on the CPU" not in user.screen:
            assert "[Log]" not in user.screen
            await user.press("tab")


async def test_the_playground_at_80_by_24(project, opened, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_MARK", str(tmp_path))
    async with opened(project / "runs" / "first") as user:
        await user.press("i")
        await user.answer("slash", "turns=3 phase=train")
        await user.press("right", "right", "R")
        await user.sees("Run the agent and reward code")
        await user.press("y", "enter")
        await user.sees("Playground", "from turn 2", "starting model: reward", "step 2: reward", "Result: 39")
        await user.answer("e", "Result: [b]7[/b]")
        await user.sees("edited", "Result: [b]7[/b]", "step 2: reward")
        await user.answer("enter", "Who? => 4")
        await user.sees("Playground  Who?", "starting model: reward", "step 2: reward", "reference")
        await user.answer("t", "nowhere")
        await user.sees("✗ The project has no task nowhere")
        await user.answer("b", "9")
        await user.is_told("Use one of: 1, 2")
        await user.press("escape")
    wait_until(lambda: not marked_processes(tmp_path))


@pytest.mark.long
def test_sft_and_grpo_are_one_call_and_whole_weights_outlive_their_parent(tmp_path, tiny_model):
    config = project_in(tmp_path, tiny_model, tuner="full", learning_rate=1e-3)
    chats = tmp_path / "chats.jsonl"
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "aaaa"}]
    chats.write_text((json.dumps({"messages": chat}) + "\n") * 32)
    parent = api.train(config, {"sft.learning_rate": 1e-3}, sft=chats, output=tmp_path / "parent").wait()
    assert {"sft", "train"} <= {row["phase"] for row in parent.metrics()}
    kept = shutil.copytree(tmp_path / "parent" / "checkpoints" / "checkpoint-1", tmp_path / "kept")
    lwb(
        "run",
        "--from",
        parent.location,
        "--set",
        "training.tuner=lora",
        "--output",
        child := tmp_path / "child",
        "--detach",
    )
    lwb("delete", parent.location, "--yes")
    api.RunHandle(child).wait()
    assert not (tmp_path / "parent").exists() and not (child / "sft").exists()
    assert distance(kept, first_step(child), 1) < 1e-4 < distance(tiny_model, first_step(child), 1)
    lwb("export", child, tmp_path / "model")
    assert distance(tmp_path / "model", recorded(child, "after"), 1) < 1e-3
    evaluated = api.evaluate(config, checkpoint=child, output=tmp_path / "eval").wait()
    assert [row["response"] for row in evaluated.episodes("sort=id")] == [
        row["response"] for row in api.RunHandle(child).episodes("phase=after sort=id")
    ]

"""Real training that is killed or that fails, and is then resumed."""

import json
import os
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.agents import tasks_for
from tests.support.commands import lwb, marked_processes, recorded, status_of, steps_of, wait_until
from tests.training.checks import tiny_project
from workbench.runs.locate import open_run

pytestmark, long = pytest.mark.training, pytest.mark.long

FAULTS = Path(__file__).with_name("faults.py")
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def project(folder, model, hardware=None, **training):
    training = {"tuner": "lora", "tasks_per_step": 2, "steps": 5, "save_every": 2, "learning_rate": 1e-2} | training
    hardware = {"preset": "cpu"} | (hardware or {})
    tasks = tasks_for("plain", "example", "daemon")
    return tiny_project(folder, model, tasks, plugins=[FAULTS], training=training, hardware=hardware)


def story(run):
    """The first four steps: each episode with its tokens, and all their log-probs."""
    played = sorted((pair for pair in recorded(run) if pair[0].step <= 4), key=lambda pair: pair[0].id)
    return (
        [(each.id, each.task_id, each.reward, [sequence.ids for sequence in tokens]) for each, tokens in played],
        [value for _, tokens in played for each in tokens for span in each.spans for value in span.logprobs],
    )


@pytest.mark.parametrize(
    ("victim", "moment"),
    [
        ("trainer", "save"),
        pytest.param("trainer", "update", marks=long),
        pytest.param("supervisor", "update", marks=long),
        pytest.param("supervisor", "save", marks=long),
        pytest.param("reaper", "save", marks=long),
    ],
)
def test_kill_9_leaves_nothing_behind_and_loses_nothing(victim, moment, tiny_model, tmp_path):
    run, config = tmp_path / "run", project(tmp_path, tiny_model, swift_args={"lr_scheduler_type": "linear"})
    with tempfile.TemporaryDirectory() as scratch:
        env = ONE_THREAD | {"TEST_MARK": str(tmp_path), "TMPDIR": scratch}
        lwb("run", config, "--output", run, "--detach", env=env | {"TEST_FAULT": moment})
        trainer = int(wait_until(lambda: (run / "held").exists() and (run / "held").read_text()))
        finished = [1, 2, 3, 4] if moment == "save" else [1, 2, 3]
        wait_until(lambda: [step.step for step in steps_of(run) if step.complete] == finished)
        episodes, logprobs = wait_until(lambda: len((told := story(run))[0]) == 32 and told)
        assert list(Path(scratch).glob("lwb-*"))
        supervisor = open_run(str(run)).status().supervisor.pid
        pids = {"trainer": trainer, "supervisor": supervisor, "reaper": psutil.Process(trainer).ppid()}
        os.kill(pids[victim], signal.SIGKILL)
        wait_until(lambda: not marked_processes(tmp_path), 60)
        assert not list(Path(scratch).glob("lwb-*"))

    status = status_of(run)
    assert status["state"] == ("lost" if victim == "supervisor" else "failed")
    assert ("supervisor exited without recording" if victim == "supervisor" else "trainer was killed") in status[
        "diagnosis"
    ]["message"]
    assert status["checkpoint"].endswith("checkpoint-2")
    assert story(run) == (episodes, logprobs)

    assert "Steps 3 to 4 are abandoned" in lwb("resume", run, env=ONE_THREAD).stdout
    assert [(step.step, step.attempt) for step in steps_of(run)] == [(1, 1), (2, 1), (3, 2), (4, 2), (5, 2)]
    rates = [step.metrics["learning_rate"] for step in steps_of(run)]
    assert rates == pytest.approx([0.008, 0.006, 0.004, 0.002, 0]), "ms-swift logs the rate of the next update"
    # Step 4 samples weights that the restored optimiser has updated, and Adam's moments shape that update.
    # The last digit of a log-prob depends on which calls happened to share its batch.
    assert story(run) == (episodes, pytest.approx(logprobs, abs=1e-4))
    opened = open_run(str(run))
    assert [(batch.step, len(opened.index(batch))) for batch in opened.batches() if batch.abandoned] == [(3, 8), (4, 8)]


@long
def test_one_ranks_error_is_found_among_the_others_and_its_fix_lets_the_run_finish(tiny_model, tmp_path):
    run, env = tmp_path / "run", ONE_THREAD | {"TEST_FAULT": "memory"}
    config = project(tmp_path, tiny_model, {"processes": 2}, micro_batch=2, steps=3, save_every=1)
    told = lwb("run", config, "--output", run, env=env, expect=1).stderr
    diagnosis, log = status_of(run)["diagnosis"], (run / "logs/trainer.log").read_bytes().decode()
    assert "Rank 1 of the trainer ran out of RAM while training" in told and "--set training.micro_batch=1" in told
    assert "DefaultCPUAllocator" in log.split("\n")[diagnosis["line"] - 1] and "ChildFailedError" in log

    assert "lora_rank" in lwb("resume", run, "--fix", "--set", "training.lora_rank=4", expect=2).stderr
    told = lwb("resume", run, "--fix", "--set", "training.learning_rate=0.002", env=env).stdout
    assert "Changed training.micro_batch: 2 → 1" in told and "Changed training.learning_rate: 0.01 → 0.002" in told
    assert [step.metrics["learning_rate"] for step in steps_of(run)] == pytest.approx([0.01, 0.002, 0.002])
    import torch

    optimizer = torch.load(run / "checkpoints/checkpoint-2/optimizer.pt")
    assert {round(group["lr"], 9) for group in optimizer["param_groups"]} == {0.002}


@long
def test_a_run_that_diverges_keeps_the_checkpoint_from_before_and_goes_back_to_it(tiny_model, tmp_path):
    run = tmp_path / "run"
    config = project(tmp_path, tiny_model, tuner="full", learning_rate=1e-3, steps=1, save_every=1)
    lwb("run", config, "--output", run, env=ONE_THREAD)
    reckless = ["--set", "training.learning_rate=1e18", "--set", "training.steps=12"]
    told = lwb("resume", run, *reckless, "--set", "alerts.stop=[nan]", env=ONE_THREAD, expect=1)
    diagnosis = status_of(run)["diagnosis"]
    assert (diagnosis["from_step"], diagnosis["changes"]) == (1, {"training.learning_rate": 5e17}), told

    sane = ["--set", "training.learning_rate=1e-3", "--set", "training.steps=3"]
    lwb("resume", run, "--fix", *sane, env=ONE_THREAD)
    assert [(step.step, step.attempt) for step in steps_of(run)] == [(1, 1), (2, 3), (3, 3)]
    assert all(step.metrics["grad_norm"] > 0 for step in steps_of(run))
    assert "nan" not in [alert["name"] for alert in status_of(run)["alerts"]]
    assert (
        json.loads((run / "checkpoints/abandoned/checkpoint-2-a2/trainer_state.json").read_text())["global_step"] == 2
    )


WORSE_AND_WORSE = """
from pathlib import Path

def score(episode):
    if not episode["fields"].get("held_out"):
        return len(set(episode["response"]))
    with Path(episode["fields"]["held_out"]).open("a") as count:
        count.write("x")
        return [0.1, 0.9, 0.5, 0.4, 0.3][count.tell() - 1]
"""


@long
def test_the_checkpoint_with_the_best_validation_is_never_pruned(tiny_model, tmp_path):
    config = project(tmp_path, tiny_model, steps=4, save_every=100, validate_every=1, keep_checkpoints=1)
    (config.parent / "rewards.py").write_text(WORSE_AND_WORSE)
    task = {"id": "held", "question": "Held out?", "mode": "plain", "held_out": str(tmp_path / "count")}
    (config.parent / "validation.jsonl").write_text(json.dumps(task))
    lwb("run", config, "--output", tmp_path / "run", "--set", "tasks.validation=validation.jsonl", env=ONE_THREAD)
    assert sorted(each.name for each in tmp_path.glob("run/checkpoints/checkpoint-*")) == [
        "checkpoint-1",
        "checkpoint-4",
    ]
    assert status_of(tmp_path / "run")["best_checkpoint"].endswith("checkpoint-1")

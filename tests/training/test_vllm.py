"""Training through real vLLM, on its CPU build. scripts/vllm-environment builds the environment."""

import json
import os
import shutil

import pytest

from tests.support.agents import CONFIG, tasks_for
from tests.support.commands import episodes_of, lwb, marked_processes, recorded, steps_of, wait_until
from tests.support.gpu_packages import CPU_PLUGINS, ENV, HERE, PYTHON, as_a_vllm_plugin, needs_gpu_packages
from tests.training import stale_runs
from tests.training.checks import (
    assert_the_loss_saw_exactly_the_record,
    distance,
    spied,
    textbook_gradient_norm,
    train,
)
from tests.training.learning import CALCULATOR, gain_in_correct, selftest
from workbench.doctor.selftest import following, observed
from workbench.doctor.selftest.rehearsal import OBSERVER
from workbench.runs.locate import open_run

pytestmark = [pytest.mark.training, pytest.mark.long, needs_gpu_packages]


def environment(folder, preset):
    path = [HERE / "no_gpu", *([as_a_vllm_plugin(folder / "site")] if preset == "rollout-server" else [])]
    path += filter(None, [os.environ.get("PYTHONPATH")])
    return ENV | {"TEST_MARK": str(folder), "PYTHONPATH": os.pathsep.join(map(str, path))}


def train_tiny(folder, model, hardware, plugins=(), **swift_args):
    run = train(
        folder,
        model,
        tasks_for("tool", "rewrite", "cut", "broken"),
        plugins=[HERE / "cpu_vllm.py", *plugins],
        runtime={"python": PYTHON},
        hardware=hardware,
        training={"steps": 3, "temperature": 0.8, "swift_args": swift_args},
        tasks_section={"train": "train.jsonl", "test": "train.jsonl"},
        env=environment(folder, hardware["preset"]),
    )
    assert_the_loss_saw_exactly_the_record(run)
    assert [step.metrics["mismatch"] < 1e-3 for step in steps_of(run)] == [True] * 3
    expected = textbook_gradient_norm(model, run, "episodes", temperature=0.8)
    assert steps_of(run)[0].metrics["grad_norm"] == pytest.approx(expected, rel=1e-3)
    assert {turn.finish for episode in episodes_of(run) for turn in episode.turns} == {"stop", "length"}
    assert distance(model, recorded(run, "after")) > 0.02, "stale weights would have gone unnoticed"
    assert distance(run / "checkpoints" / "checkpoint-3", recorded(run, "after")) < 1e-3
    wait_until(lambda: not marked_processes(folder), 60)
    return run


def test_colocated_on_one_rank_and_then_alone(tiny_model, tmp_path):
    run = train_tiny(tmp_path, tiny_model, {"preset": "cpu", "sampler": "vllm"})
    lwb("eval", tmp_path / "project", "--checkpoint", run, "--output", tmp_path / "eval", env=ENV, timeout=1800)
    assert distance(run / "checkpoints" / "checkpoint-3", recorded(tmp_path / "eval")) < 1e-3


@pytest.mark.parametrize("sampler_parallel", [1, 2])
def test_colocated_on_two_ranks(tiny_model, tmp_path, sampler_parallel):
    train_tiny(
        tmp_path, tiny_model, {"preset": "cpu", "sampler": "vllm", "processes": 2, "sampler_parallel": sampler_parallel}
    )


def test_the_rollout_server(tiny_model, tmp_path):
    on_cpu = {"use_cpu": True, "ddp_backend": "gloo", "torch_dtype": "float32", "bf16": False, "fp16": False}
    on_cpu |= {"vllm_enforce_eager": True, "vllm_gpu_memory_utilization": 0.2}
    hardware = {"preset": "rollout-server", "deepspeed": "none"}
    train_tiny(tmp_path, tiny_model, hardware, [HERE / "cpu_server.py"], **on_cpu)


def test_the_rollout_server_samples_while_the_trainer_updates(tiny_model, tmp_path):
    swift_args = {"use_cpu": True, "ddp_backend": "gloo", "torch_dtype": "float32", "bf16": False, "fp16": False}
    swift_args |= {"vllm_enforce_eager": True, "vllm_gpu_memory_utilization": 0.2}
    training = {"steps": 5, "tasks_per_step": 2, "max_staleness": 2, "save_every": 1, "keep_checkpoints": 9}
    # Long enough to fill a block of vLLM's prefix cache.
    tasks = [task | {"question": "Think about it. " * 10} for task in tasks_for("tool", "rewrite", "cut")]
    run = train(
        tmp_path,
        tiny_model,
        tasks,
        plugins=[HERE / "cpu_vllm.py", HERE / "cpu_server.py", HERE / "slow_update.py"],
        runtime={"python": PYTHON},
        hardware={"preset": "rollout-server", "deepspeed": "none"},
        agent=CONFIG["agent"] | {"concurrency": 4},
        training=training | {"swift_args": swift_args},
        env=environment(tmp_path, "rollout-server"),
    )
    episodes = episodes_of(run, "train")
    calls = [(e.started + turn.started, turn.seconds) for e in episodes for turn in e.turns]
    updates = spied(run, "update")
    during = sum(any(began < start and start + seconds < ended for began, ended in updates) for start, seconds in calls)
    print(f"{during} of {len(calls)} calls began and ended within an update.")
    assert during
    assert_the_loss_saw_exactly_the_record(run)
    stale_runs.assert_each_turn_names_the_weights_that_sampled_it(run, tiny_model)
    stale_runs.assert_every_stale_gradient_is_corrected(run, tiny_model)
    stale_runs.assert_no_task_is_lost_or_repeated(run)
    wait_until(lambda: not marked_processes(tmp_path), 60)


def rehearse(folder, plugins=(), *, preset="cpu", expect=0, **settings):
    """`lwb selftest` through vLLM."""
    settings = {"runtime.python": PYTHON, "hardware.preset": preset, "hardware.sampler": "vllm"} | settings
    settings["training.swift_args.external_plugins"] = list(map(str, [*CPU_PLUGINS, *plugins]))
    return selftest(folder, settings, env=environment(folder, preset), expect=expect)


def assert_trainer_and_sampler_are_one_model(checks):
    names = ("vllm", "exact-tokens", "one-sequence", "mismatch", "sampler-follows", "frozen-weights", "reward-rises")
    assert {name: checks[name]["status"] for name in names} == dict.fromkeys(names, "ok"), checks


def test_the_rehearsal_with_an_adapter_of_a_rank_that_vllm_does_not_list(tmp_path):
    checks = rehearse(tmp_path, **{"training.lora_rank": 20})
    assert_trainer_and_sampler_are_one_model(checks)
    assert "as an adapter" in checks["vllm"]["message"]
    assert all(step.metrics["importance_truncated"] < 0.01 for step in steps_of(tmp_path / "selftest" / "run"))


def test_the_rehearsal_with_an_adapter_in_the_rollout_server(tmp_path):
    on_cpu = {"use_cpu": True, "ddp_backend": "gloo", "bf16": True, "fp16": False, "vllm_enforce_eager": True}
    settings = {f"training.swift_args.{name}": value for name, value in on_cpu.items()}
    settings |= {"training.swift_args.vllm_gpu_memory_utilization": 0.2, "hardware.deepspeed": "none"}
    checks = rehearse(tmp_path, [HERE / "cpu_server.py"], preset="rollout-server", expect=(0, 1), **settings)
    assert_trainer_and_sampler_are_one_model(checks)
    assert "in a rollout server, and got each update as an adapter" in checks["vllm"]["message"]


def test_merging_leaves_the_frozen_weights_as_they_were(tmp_path):
    settings = {"training.swift_args.vllm_enable_lora": False, "training.steps": 3, "training.learning_rate": 2e-4}
    checks = rehearse(tmp_path, expect=(0, 1), **settings, **{"evaluation.limit": 16})
    assert "as whole weights" in checks["vllm"]["message"]
    assert (checks["frozen-weights"]["status"], checks["mismatch"]["status"]) == ("ok", "ok")


def test_the_demo_task_learns_in_bfloat16(tmp_path):
    shutil.copytree(CALCULATOR, tmp_path / "project")
    folder = tmp_path / "run"
    settings = [
        f"runtime.python={PYTHON}",
        "hardware.preset=cpu",
        "hardware.sampler=vllm",
        "training.precision=bfloat16",
    ]
    settings.append(f"training.swift_args.external_plugins={json.dumps(list(map(str, [*CPU_PLUGINS, OBSERVER])))}")
    options = [word for setting in settings for word in ("--set", setting)]
    lwb("run", tmp_path / "project", "--output", folder, *options, env=ENV, timeout=3600)
    assert_the_demo_learned_as_one_model(folder)


def assert_the_demo_learned_as_one_model(folder):
    run, weights = open_run(str(folder)), observed.weights(folder)
    found = following.measure(run, PYTHON, run.info.model, folder / "checkpoints" / "checkpoint-12", "bfloat16")
    print(f"\n{weights}\n{found}\nlargest mismatch: {max(step.metrics['mismatch'] for step in steps_of(folder))}")
    assert gain_in_correct(folder).interval[0] > 0
    assert (weights.precision, weights.adapter_sent, weights.changed) == ("bfloat16", True, []) and weights.tensors
    assert 0.9 <= found.slope <= 1.1

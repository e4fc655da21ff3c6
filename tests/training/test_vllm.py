"""Training through real vLLM, on its CPU build. CONTRIBUTING.md says how to make the environment."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.agents import tasks_for
from tests.support.commands import episodes_of, lwb, marked_processes, recorded, steps_of, wait_until
from tests.training.checks import (
    assert_the_loss_saw_exactly_the_record,
    sampled_logprobs,
    textbook_gradient_norm,
    train,
)
from tests.training.test_learning import CALCULATOR, gain_in_correct

PYTHON = os.environ.get("WORKBENCH_TEST_GPU_PYTHON")
HERE = Path(__file__).parent
ENV = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}

needs_gpu_packages = pytest.mark.skipif(not PYTHON, reason="WORKBENCH_TEST_GPU_PYTHON is not set")
pytestmark = [pytest.mark.training, pytest.mark.long, needs_gpu_packages]


def as_a_vllm_plugin(folder):
    """The rollout server's model lives in a process that loads vLLM's plugins, and not ms-swift's."""
    (info := folder / "mended_cpu-0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: mended-cpu\nVersion: 0\n")
    (info / "entry_points.txt").write_text("[vllm.general_plugins]\nmended_cpu = mended_cpu:load\n")
    (folder / "mended_cpu.py").write_text(f"import runpy\nload = lambda: runpy.run_path({str(HERE / 'cpu_vllm.py')!r})")
    return folder


def train_tiny(folder, model, hardware, plugins=(), **swift_args):
    path = [HERE / "no_gpu", *([as_a_vllm_plugin(folder / "site")] if hardware["preset"] == "rollout-server" else [])]
    run = train(
        folder,
        model,
        tasks_for("tool", "rewrite", "cut", "broken"),
        plugins=[HERE / "cpu_vllm.py", *plugins],
        runtime={"python": PYTHON},
        hardware=hardware,
        training={"steps": 3, "temperature": 0.8, "swift_args": swift_args},
        tasks_section={"train": "train.jsonl", "test": "train.jsonl"},
        env=ENV | {"TEST_MARK": str(folder), "PYTHONPATH": os.pathsep.join(map(str, path))},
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


def distance(model_folder, episodes, temperature=0.8):
    """How far the recorded log-probs lie, on average, from those of a model."""
    import torch
    from transformers import AutoModelForCausalLM

    sequences = [sequence for _, each in episodes for sequence in each]
    model = AutoModelForCausalLM.from_pretrained(model_folder, dtype=torch.float32).requires_grad_(False)
    logprobs = torch.tensor([value for each in sequences for span in each.spans for value in span.logprobs])
    return float((sampled_logprobs(model, sequences, temperature) - logprobs).abs().mean())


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


def test_the_demo_task_learns(tmp_path):
    shutil.copytree(CALCULATOR, tmp_path / "project")
    settings = [f"runtime.python={PYTHON}", "hardware.preset=cpu", "hardware.sampler=vllm"]
    settings.append(f"training.swift_args.external_plugins={HERE / 'cpu_vllm.py'}")
    options = [word for setting in settings for word in ("--set", setting)]
    lwb("run", tmp_path / "project", "--output", tmp_path / "run", *options, env=ENV, timeout=3600)
    mismatches = [step.metrics["mismatch"] for step in steps_of(tmp_path / "run")]
    print(f"\nlargest mismatch: {max(mismatches)}")
    assert max(mismatches) < 1e-3
    assert gain_in_correct(tmp_path / "run").interval[0] > 0

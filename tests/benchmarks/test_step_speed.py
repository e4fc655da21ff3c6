"""The demo beside stock `swift rlhf` on the same tasks, and where the time of its steps goes."""

import contextlib
import json
import os
import runpy
import statistics
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest import mock

import psutil
import pytest

from tests.support.cluster import status
from tests.support.commands import episodes_of, lwb, steps_of
from workbench.runs.locate import open_run
from workbench.runs.records import ACTIVE_STATES
from workbench.training.swift_args import as_argv

pytestmark = [pytest.mark.benchmark, pytest.mark.training]

HERE = Path(__file__).parent
PROJECT = HERE.parents[1] / "recipes" / "calculator" / "project"
# What defines the experiment. All else is left to ms-swift.
EXPERIMENT = {
    **{"rlhf_type": "grpo", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", "use_hf": True, "check_model": False},
    **{"model_type": "llama", "template": "chatml", "use_cpu": True, "use_vllm": False, "dataset": "train.jsonl"},
    **{"external_plugins": HERE / "stock_calculator.py", "multi_turn_scheduler": "calculator", "max_turns": 3},
    **{"reward_funcs": ["correct", "tool"], "reward_weights": [1, 0.2], "callbacks": "clock", "report_to": "none"},
    **{"num_generations": 4, "per_device_train_batch_size": 4, "gradient_accumulation_steps": 4, "temperature": 1},
    **{"max_completion_length": 14, "learning_rate": 3e-4, "lr_scheduler_type": "constant", "beta": 0, "seed": 0},
    **{"output_dir": "stock", "add_version": False},
}
TUNED = ("torch_dtype", "attn_impl", "bf16", "lora_rank", "lora_alpha", "lora_dropout", "gradient_checkpointing")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A finished demo, its seconds in all, and the supervisor's CPU seconds through time."""
    run, began, used = tmp_path_factory.mktemp("demo") / "run", time.time(), []
    plugins = f"training.swift_args.external_plugins={HERE / 'stopwatch.py'}"
    lwb("demo", "--output", run, "--detach", "--set", plugins)
    supervisor = psutil.Process(status(run).supervisor.pid)
    while status(run).state in ACTIVE_STATES:
        with contextlib.suppress(psutil.NoSuchProcess):
            used.append((time.time(), sum(supervisor.cpu_times()[:2])))
        time.sleep(0.5)
    assert status(run).state == "finished"
    return run, time.time() - began, used


def our_steps(run):
    steps = steps_of(run)
    return [later - step for step, later in pairwise([*(step.started for step in steps), steps[-1].finished])]


def stock_steps(folder, steps, arguments=None, env=None):
    with mock.patch.dict(os.environ, OPENAI_API_KEY="unused"):
        agent = runpy.run_path(str(PROJECT / "agent.py"))
    with (folder / "train.jsonl").open("w") as file:
        for task in map(json.loads, (PROJECT / "data/train.jsonl").read_text().splitlines()):
            opening = [{"role": "system", "content": agent["SYSTEM"]}, *agent["EXAMPLE"]]
            messages = [*opening, {"role": "user", "content": task["question"]}]
            print(json.dumps({"messages": messages, "answer": task["answer"]}), file=file)
    argv = [sys.executable, "-m", "swift.cli.rlhf", *as_argv(EXPERIMENT | {"max_steps": steps} | (arguments or {}))]
    env = os.environ | {"OPENAI_API_KEY": "unused", "USE_HF": "1", "CUDA_VISIBLE_DEVICES": ""} | (env or {})
    done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
    return [later - tick for tick, later in pairwise(map(float, (folder / "clock.txt").read_text().split()))]


def test_our_own_code_takes_less_than_a_twentieth_of_a_step(demo):
    run, seconds, used = demo
    steps = steps_of(run)
    first, last = steps[0].started, steps[-1].finished
    shares = Counter()
    for (before, _), (now, owner) in pairwise(json.loads((run / "stopwatch.json").read_text())):
        shares[owner] += (now - before) / (last - first) * (first < now <= last)
    supervisor = [cpu for moment, cpu in used if first < moment <= last]
    shares["supervisor"] = (supervisor[-1] - supervisor[0]) / (last - first)
    evaluations = sum(
        batch.finished - batch.started for batch in open_run(str(run)).batches() if batch.phase != "train"
    )
    print(f"\nThe demo took {seconds:.0f} s: {last - first:.0f} in its steps, and {evaluations:.0f} in evaluations.")
    print("Of a step:", ", ".join(f"{owner} {share:.1%}" for owner, share in shares.items()))
    assert shares["plugin"] + shares["supervisor"] < 0.05


def test_a_step_takes_half_the_time_of_stock_ms_swifts_and_learns_no_worse(demo, tmp_path):
    run = demo[0]
    ours, stock = statistics.fmean(our_steps(run)), statistics.fmean(stock_steps(tmp_path, 12))
    print(f"\nA step: ours {ours:.1f} s, stock {stock:.1f} s, ratio {ours / stock:.2f}")
    options = "--checkpoint", tmp_path / "stock/checkpoint-12", "--limit", len(episodes_of(run, "after"))
    lwb("eval", run / "project", *options, "--output", tmp_path / "eval")
    gain = json.loads(lwb("compare", tmp_path / "eval", run, "--json").stdout)["components"]["correct"]
    print(f"Held-out `correct`, ours less stock's: {gain}")
    assert gain["interval"][1] > 0
    assert ours <= stock / 2


def test_a_step_is_no_slower_than_stock_ms_swifts_with_our_settings(demo, tmp_path):
    run = demo[0]
    [command] = [event.details for event in open_run(str(run)).events() if event.kind == "command"]
    tuned = {name[2:]: value for name, value in pairwise(command["argv"]) if name[2:] in TUNED}
    threads = {name: value for name, value in command["env"].items() if "OMP_" in name or "MALLOC_" in name}
    ours, stock = statistics.fmean(our_steps(run)[:4]), statistics.fmean(stock_steps(tmp_path, 4, tuned, threads))
    print(f"\nOne of the first four steps: ours {ours:.1f} s, stock with our settings {stock:.1f} s")
    assert ours <= stock

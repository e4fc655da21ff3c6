"""`lwb open` beside toolong on 200,000 rollouts that neither has seen."""

import json
import os
import sys
import time
from contextlib import suppress
from statistics import median, quantiles

import psutil
import pytest

from tests.support.terminal import Terminal
from tests.support.tools import from_pip

pytestmark = pytest.mark.benchmark

ROLLOUTS, SAMPLES = 200_000, 8
PATIENCE = 20
WORKING = "".join(f"Line {n}: carry the one, then check the sum against the estimate.\n" for n in range(62))


def exchange(n):
    return f"Question {n // SAMPLES}: what is the sum?", f"Reply {n}.\n{WORKING}", n * 7919 % 10 / 10


def verl():
    for n in range(ROLLOUTS):
        question, reply, score = exchange(n)
        prompt = f"system\n{WORKING[:300]}\nuser\n{question}\nassistant\n"
        yield {"input": prompt, "output": reply, "gts": "4", "score": score, "step": n // 1000 + 1, "acc": score > 0.5}


def swift():
    for start in range(0, ROLLOUTS, 200):
        questions, replies, scores = zip(*map(exchange, range(start, start + 200)), strict=True)
        prompt = "<|im_start|>system\n{}<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
        yield {
            "step": [str(start // 200 + 1)] * 200,
            "prompt": [prompt.format(WORKING[:300], question) for question in questions],
            "completion": replies,
            "Accuracy": scores,
            "Format": [float("nan"), *[0.0] * 199],
            "advantages": [score - 0.45 for score in scores],
        }


def verifiers():
    """One batch of all the rollouts."""
    for n in range(ROLLOUTS):
        question, reply, score = exchange(n)
        yield {
            "example_id": n // SAMPLES,
            "prompt": [{"role": "user", "content": question}, {"role": "user", "content": WORKING[:200]}],
            "completion": [{"role": "assistant", "content": reply}],
            "reward": score,
            "metrics": {"correct": score, "num_turns": 1.0},
        }


@pytest.fixture(params=[verl, swift, verifiers])
def rollouts(request, tmp_path):
    path = tmp_path / f"{request.param.__name__}.jsonl"
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in request.param())
        file.flush()
        os.fsync(file.fileno())
    yield path
    path.unlink()


def cold(path, *command):
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return Terminal(*command, str(path))


def first_line(path, toolong, text):
    """At most PATIENCE: toolong is very slow with a line as long as a batch of ms-swift's."""
    with cold(path, toolong) as app, suppress(AssertionError):
        return app.until(text, PATIENCE)
    return PATIENCE


def test_the_first_episode_comes_before_toolongs_first_line_and_indexing_stays_small(rollouts):
    toolong = from_pip("toolong==1.5.0", python=sys.executable) / "tl"
    workbench = (sys.executable, "-m", "workbench", "open")
    with rollouts.open() as file:
        key = next(iter(json.loads(file.readline())))
    ours, peer = [], []
    for _ in range(5):
        if PATIENCE not in peer:
            peer.append(first_line(rollouts, toolong, f'"{key}"'))
        with cold(rollouts, *workbench) as app:
            ours.append(app.until("Reply 0."))
    with cold(rollouts, *workbench) as app:
        started = time.perf_counter()
        app.until("Reply 0.")
        keys = [app.press("n").until(f"Reply {n}.") for n in range(1, 61)]
        app.press("").until("indexing")
        # The run's name takes the place of the progress.
        app.press("").until(rollouts.name, timeout=300)
        indexed = time.perf_counter() - started
        app.press("/reward=0.9\r").until("20,000 matches")
        memory = psutil.Process(app.process.pid).memory_info().rss
    slow_key = quantiles(keys, n=20)[-1]
    print(
        f"\n{rollouts.stem}, {rollouts.stat().st_size / 1e9:.2f} GB: first episode {median(ours):.2f} s, "
        f"{median(ours) / median(peer):.2f} × toolong's {median(peer):.2f} s; key p95 while indexing "
        f"{slow_key * 1000:.0f} ms; indexed after {indexed:.0f} s, {memory / 1e6:.0f} MB"
    )
    assert median(ours) <= median(peer)
    assert memory < 250e6
    assert slow_key < 0.05

"""The `math` scorer against math-verify, on the same answers in the same run. Use -s to see the figures."""

import json
import time

import pytest

from rewards import Reward, RewardConfig, Submission

pytestmark = pytest.mark.benchmark


async def test_math_is_ten_times_as_fast_as_math_verify(shared_data, tmp_path):
    from math_verify import parse, verify

    rows = map(json.loads, (shared_data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines())
    cases = [
        (each["solution"], row["ground_truth"].rpartition("A: ")[2], each["is_correct"])
        for row in rows
        for each in row.values()
        if isinstance(each, dict)
    ]
    labels = [label for *_, label in cases]

    # Ours is timed from a cold start through the public interface, with any worker that it has to start.
    start = time.perf_counter()
    async with Reward(RewardConfig(components={"correct": {"scorer": "math"}}), tmp_path) as reward:
        ours = [(await reward.score(Submission(response, reference))).success for response, reference, _ in cases]
    our_seconds = time.perf_counter() - start

    verify(parse("$1/2$"), parse("0.5"))
    start = time.perf_counter()
    theirs = [verify(parse(reference), parse(response)) for response, reference, _ in cases]
    their_seconds = time.perf_counter() - start

    for name, verdicts, seconds in (("math", ours, our_seconds), ("math-verify", theirs, their_seconds)):
        wrong = sum(verdict != label for verdict, label in zip(verdicts, labels, strict=True))
        print(f"\n{name}: {len(cases) / seconds:,.0f} answers a second, {wrong} of {len(cases)} labels missed", end="")
    print(f"\nratio: {their_seconds / our_seconds:.1f}")
    assert ours == labels
    assert their_seconds / our_seconds >= 10

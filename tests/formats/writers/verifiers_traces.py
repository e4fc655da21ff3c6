"""Has verifiers 0.4.0 write scripted episodes of two training steps to `./traces.jsonl`."""

from pathlib import Path

from verifiers.v1.episode import WireEpisode
from verifiers.v1.utils.trace_store import write_episode


def episode(step, a, score):
    task = {"type": "Sum", "data": {"idx": a, "prompt": f"What is {a} + 2?", "answer": str(a + 2)}, "key": f"sum-{a}"}
    call = {"id": "c1", "name": "add", "arguments": '{"a": 1, "b": 2}'}
    sampled = {"sampled": True, "token_ids": [1, 7, 8], "mask": [False, True, True], "logprobs": [-0.5, -0.25]}
    sampled["advantages"] = [(score or 0) - 0.5] * 2
    nodes = [
        {"message": {"role": "user", "content": f"What is {a} + 2?"}, "token_ids": [5, 6], "mask": [False] * 2},
        {"parent": 0, "message": {"role": "assistant", "tool_calls": [call]}, **sampled},
        {
            "parent": 1,
            "message": {"role": "tool", "tool_call_id": "c1", "content": "3"},
            "token_ids": [9],
            "mask": [False],
        },
        {"parent": 2, "message": {"role": "assistant", "content": "3"}, **sampled},
    ]
    usage = {"prompt_tokens": 3, "completion_tokens": 2}
    calls = [
        {"node": at, "finish_reason": "stop", "usage": usage, "time": {"start": 10 + at, "end": 10.5 + at}}
        for at in (1, 3)
    ]
    trace = {"task": task, "agent": {"config": {}}, "nodes": nodes, "calls": calls, "timing": {"start": 10}}
    trace |= {"rewards": {"correct": {"score": score, "weight": 2}, "tidy": {"score": 1, "weight": 0.25}}, "ok": True}
    trace |= {"metrics": {"tool_calls": 1}, "is_completed": True, "stop_condition": "agent_completed"}
    outcome = (
        {"ok": True, "traces": [trace]}
        if score is not None
        else {"errors": [{"type": "SandboxError", "message": "gone"}]}
    )
    run = {"type": "train", "id": "r", "work": {"type": "train", "step": step}}
    return WireEpisode.model_validate({"task": task, "group": {"id": f"g{step}{a}"}, "run": run, **outcome})


for step, a, score in [(1, 1, 1), (1, 2, 0), (2, 1, 1), (1, 1, 0), (1, 2, 1), (2, 1, None)]:
    write_episode(Path(), episode(step, a, score))

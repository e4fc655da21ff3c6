"""Runs with checkpoints, made by the real writer. The weights are whatever a test puts there."""

import json

from tests.support import recorded
from workbench.runs.records import Status

CONFIG = {"model": "base", "tasks": {"train": "t.jsonl"}, "reward": {"components": {"correct": {"scorer": "math"}}}}


def stand_in_model(folder):
    folder.mkdir(parents=True)
    for name in ("config.json", "tokenizer.json", "processor_config.json", "preprocessor_config.json"):
        (folder / name).write_text("{}")
    (folder / "generation_config.json").write_text('{"eos_token_id": 9, "top_k": 20, "repetition_penalty": 1.1}')
    for name in ("model.safetensors", "chat_template.jinja", "LICENSE"):
        (folder / name).write_text(folder.name)
    return folder


def stand_in_adapter(folder):
    folder.mkdir(parents=True)
    (folder / "adapter_config.json").write_text('{"r": 24, "base_model_name_or_path": "/gone"}')
    (folder / "adapter_model.safetensors").write_text(folder.name)
    (folder / "optimizer.pt").write_bytes(bytes(1 << 20))


def begin(folder, model, name="sums", **sections):
    return recorded.start(folder, name, json.dumps(CONFIG | {"model": str(model)} | sections))


def save(writer, step, make=stand_in_adapter):
    path = f"checkpoints/checkpoint-{step}"
    make(writer.folder / path)
    files = {file.name: file.stat().st_size for file in (writer.folder / path).iterdir()}
    writer.event("checkpoint", f"Saved {path}.", step, path=path, files=files)


def evaluate(writer, phase, step, right, tasks="held"):
    groups = [[recorded.episode(phase, step, f"{tasks}/{n}", 0, float(n < right))] for n in range(8)]
    recorded.add_batch(writer, groups)


def validated_run(folder, validation_tasks="other", **options):
    """Four checkpoints, of which the second does best on validation. The last solves 7 of the 8 held-out tasks."""
    writer = begin(folder / "run", stand_in_model(folder / "base"), **options)
    evaluate(writer, "before", 0, 1)
    for step, right in enumerate((3, 6, 4, None), 1):
        recorded.add_step(writer, step)
        save(writer, step)
        if right:
            evaluate(writer, "validation", step, right, validation_tasks)
    evaluate(writer, "after", 4, 7)
    writer.status(Status(state="finished", step=4, total_steps=4))
    return writer

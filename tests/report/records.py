"""Records to report on, and to damage."""

import json
import struct

from click.testing import CliRunner
from msgspec.structs import replace

from tests.support import recorded
from tests.support.commands import write_project
from workbench.cli import main
from workbench.runs.records import RunInfo, Status
from workbench.runs.writer import RunWriter


def safetensors(path, dtype="F32", **tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        packed = b"".join(struct.pack("<f", value)[2 * (dtype == "BF16") :] for value in values)
        header[name] = {"dtype": dtype, "shape": [len(values)], "data_offsets": [len(data), len(data) + len(packed)]}
        data += packed
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def report(folder, *options, expect=0):
    """Its checks by name, and the rest of report.json."""
    done = CliRunner().invoke(main, ["report", *map(str, (folder, *options)), "--json"], catch_exceptions=False)
    assert done.exit_code == expect, done.output
    data = json.loads(done.stdout)
    return {check["name"].split()[0]: check for check in data["checks"]}, data


def save(writer, step, name="adapter_model", **tensors):
    path = f"checkpoints/checkpoint-{step}"
    safetensors(file := writer.folder / path / f"{name}.safetensors", **tensors)
    writer.event("checkpoint", "Saved.", step, path=path, files={file.name: file.stat().st_size})


def training_run(folder, steps=2, each=lambda episode: episode, adapter=True):
    """A sound record of two groups of four a step, between two evaluations. `each` may change an episode."""
    config = {
        "model": "base",
        "tasks": {"train": "train.jsonl", "test": "train.jsonl"},
        "reward": {
            "components": {"correct": {"scorer": "math"}, "tidy": {"scorer": "regex", "pattern": "It", "weight": 0.1}}
        },
        "training": {"steps": steps, "tasks_per_step": 2},
    }
    config |= {} if steps else {"sft": {"data": "chats.jsonl"}}
    text = write_project(folder / "project", config).read_text()
    writer = RunWriter(folder)
    writer.create(RunInfo(name="sums", model="base", project="project", success="correct"), text)
    writer.event("started", "Started.", versions={"torch": "2.8"}, reward_version="abc", task_hashes={"test": "f00"})
    for phase, step in [("before", 0), *(("train", step + 1) for step in range(steps)), ("after", steps)]:
        if phase == "train":
            groups = [[recorded.episode(phase, step, f"{step}/{task}", n, n % 2) for n in range(4)] for task in "ab"]
        else:
            groups = [[recorded.episode(phase, step, f"held/{n}", 0, float(n < 2 or step > 0))] for n in range(8)]
        groups = [[each(replace(one, policy_version=step - (phase == "train"))) for one in group] for group in groups]
        batch = recorded.add_batch(writer, groups)
        if phase == "train":
            batch.amend({"trained_tokens": 48, "grad_norm": 0.5})
            if adapter and step in (1, steps):
                save(writer, step, lora_A=[0.5, 0.25], lora_B=[0.0, step])
    writer.status(Status(state="finished", step=steps, total_steps=steps))
    return writer

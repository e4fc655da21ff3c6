"""What the demo and the selftest show."""

import json
from pathlib import Path

from tests.support.commands import lwb
from tests.support.tasks import read_tasks
from workbench.analysis.paired import before_and_after
from workbench.runs.locate import open_run

CALCULATOR = Path(__file__).parents[2] / "recipes" / "calculator" / "project"


def gain_in_correct(folder, tasks=64):
    run = open_run(str(folder))
    [after] = [batch for batch in run.batches() if batch.phase == "after"]
    held_out = {
        repr(run.episode(after, index, row).messages[5]) for index in [run.index(after)] for row in range(tasks)
    }
    assert len(held_out) == tasks
    assert not held_out & {repr(task.messages[0]) for task in read_tasks(CALCULATOR / "data" / "train.jsonl")}
    gain = before_and_after(run).components["correct"]
    print(f"\n{gain}")
    assert gain.tasks == tasks
    return gain


def selftest(folder, settings=(), *, env=None, expect=0):
    options = [word for key, value in dict(settings).items() for word in ("--set", f"{key}={json.dumps(value)}")]
    env = {"HF_HUB_OFFLINE": "1"} | (env or {})
    result = lwb("selftest", "--json", "--output", folder / "selftest", *options, env=env, expect=expect, timeout=3000)
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    print("", *(f"{name}: {check['status']}: {check['message']}" for name, check in checks.items()), sep="\n")
    return checks

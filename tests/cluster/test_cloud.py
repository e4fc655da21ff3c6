"""The SkyPilot task."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support import tools
from tests.support.commands import lwb, write_project

pytestmark = pytest.mark.cluster

LOAD = """
import json, sys, sky
task = sky.Task.from_yaml(sys.argv[1])
task.expand_and_validate_file_mounts()
task.validate_name()
task.validate_run()
[resources] = task.resources
print(json.dumps([task.name, task.num_nodes, resources.accelerators, list(task.file_mounts)]))
"""


def written(folder, *options, **config):
    file = write_project(folder / "my 'first' project", config)
    said = lwb("cloud", file, *options).stdout
    return file.with_name("sky.yaml"), said


def launched(task, home, **variables):
    """Runs the task's `run` with an lwb that only parses its arguments, and gives the command with what it got."""
    (home / "project").mkdir(exist_ok=True)
    (home / ".local/bin").mkdir(parents=True, exist_ok=True)
    (home / ".local/bin/lwb").write_text(
        f"#!{sys.executable}\nimport json, sys\nfrom workbench.cli import main\n"
        "context = main.get_command(None, sys.argv[1]).make_context('lwb', sys.argv[2:])\n"
        "print(json.dumps([sys.argv[1], context.params], default=str))"
    )
    (home / ".local/bin/lwb").chmod(0o755)
    script, env = YAML().load(task)["run"], os.environ | {"HOME": str(home)} | variables
    return json.loads(subprocess.run(["bash", "-c", script], env=env, capture_output=True, check=True).stdout)


def test_the_task_runs_and_when_launched_again_resumes(tmp_path):
    task, said = written(tmp_path, "--gpus", "L4", hardware={"preset": "two-gpu-shared"})
    assert YAML().load(task)["resources"]["accelerators"] == "L4:2"
    assert "lwb open lwb-my-first-project:lwb-runs/lwb-my-first-project" in said
    assert ".env" in task.with_name(".skyignore").read_text().split()
    command, options = launched(task, tmp_path)
    assert (command, options["output"]) == ("run", str(tmp_path / "lwb-runs/lwb-my-first-project"))
    assert "cluster.listen=null" in options["settings"]
    Path(options["output"]).mkdir(parents=True)
    Path(options["output"], "run.json").touch()
    assert launched(task, tmp_path)[0] == "resume"
    assert "File exists" in lwb("cloud", task.parent, "--gpus", "L4", expect=2).stderr


def test_the_first_node_runs_and_the_others_join_it(tmp_path):
    task, said = written(tmp_path, "--gpus", "H100:8", "--runs", "/shared/my runs", cluster={"nodes": 2})
    assert "--secret LWB_TOKEN" in said
    nodes = {"SKYPILOT_NODE_IPS": "10.0.0.5\n10.0.0.6"}
    _, first = launched(task, tmp_path, SKYPILOT_NODE_RANK="0", **nodes)
    assert "cluster.listen=10.0.0.5:7717" in first["settings"] and first["output"].startswith("/shared/my runs/")
    command, second = launched(task, tmp_path, SKYPILOT_NODE_RANK="1", **nodes)
    assert (command, second["url"], second["train"]) == ("worker", "http://10.0.0.5:7717", True)


@pytest.mark.parametrize(
    ("options", "config", "message"),
    [
        ([], {}, "name the GPUs"),
        (["--gpus", "L4:1"], {"hardware": {"gpus": 4}}, "Ask for L4:4"),
        (["--gpus", "L4"], {"cluster": {"nodes": 2}}, "storage that they share"),
    ],
)
def test_a_task_that_could_not_train_is_not_written(tmp_path, options, config, message):
    assert message in lwb("cloud", write_project(tmp_path, config), *options, expect=2).stderr
    assert not (tmp_path / "sky.yaml").exists()


@pytest.mark.long
@pytest.mark.parametrize("nodes", [1, 2])
def test_skypilots_own_loader_accepts_it(tmp_path, nodes):
    task, _ = written(tmp_path, "--gpus", "H100:8", "--runs", "/shared", cluster={"nodes": nodes})
    argv = [tools.from_pip("skypilot==0.14.1") / "python", "-c", LOAD, task]
    env = os.environ | {"HOME": str(tmp_path), "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
    done = subprocess.run(argv, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    loaded = json.loads(done.stdout.splitlines()[-1])
    assert loaded == ["lwb-my-first-project", nodes, {"H100": 8}, ["~/lwb/source", "~/project"]]

"""The package as pip installs it, outside the checkout and without the train extra."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import write_project
from tests.support.endpoint import scripted_endpoint

ROOT = Path(__file__).parents[2]


def test_help_and_status_load_neither_textual_nor_the_schema():
    script = "import sys, workbench.cli.status; print({'textual', 'pydantic', 'aiohttp', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_evaluates_without_torch_and_names_the_command_that_adds_training(tmp_path, source):
    def run(*argv, expect=0):
        done = subprocess.run(argv, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    python, lwb = tmp_path / "venv" / "bin" / "python", tmp_path / "venv" / "bin" / "lwb"
    run(sys.executable, "-m", "venv", "venv")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", ROOT)
        [requirement] = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    run(python, "-c", "import torch", expect=1)

    with scripted_endpoint(lambda _: "4") as url:
        assert "reward 1.000" in run(lwb, "eval", write_project(tmp_path / "own", {}), "--endpoint", url).stdout
    [command] = [line for line in run(lwb, "demo", expect=1).stderr.splitlines() if "pip install" in line]
    plan = run(*shlex.split(command), "--dry-run", "--constraint", ROOT / "constraints.txt").stdout
    assert "ms_swift-4.6" in plan.splitlines()[-1].replace("ms-swift", "ms_swift")

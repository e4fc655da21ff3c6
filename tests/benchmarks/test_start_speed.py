"""How soon the commands that scripts call are done, beside an interpreter that does nothing."""

import compileall
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.commands import lwb, write_project
from tests.support.endpoint import scripted_endpoint

pytestmark = pytest.mark.benchmark

LWB = Path(sys.executable).with_name("lwb")


def test_help_and_status_start_nearly_as_fast_as_python(tmp_path):
    for package in ("workbench", "widgets", "rewards"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    with scripted_endpoint(lambda _: "4") as url:
        lwb("eval", write_project(tmp_path / "project", {}), "--endpoint", url, "--output", tmp_path / "run")
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "lwb --help": [LWB, "--help"],
        "lwb status": [LWB, "status", tmp_path / "run"],
    }
    times = {name: [] for name in commands}
    for _ in range(21):
        for name, argv in commands.items():
            began = time.perf_counter()
            subprocess.run(argv, check=True, capture_output=True)
            times[name].append(time.perf_counter() - began)
    python, usage, status = map(statistics.median, times.values())
    print(f"\npython -c pass: {python:.3f} s. --help: {usage - python:+.3f} s. status: {status - python:+.3f} s.")
    assert usage - python < 0.15
    assert status - python < 0.4

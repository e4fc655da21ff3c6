import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import lwb, write_project
from tests.support.model_files import write_model
from tests.training.models import QWEN3_06B
from workbench.config.loading import load_project
from workbench.health.doctor import run_checks
from workbench.health.result import Result


def pytest_runtest_setup(item):
    if item.get_closest_marker("training") and importlib.util.find_spec("swift") is None:
        pytest.skip("the train extra is not installed")


@pytest.fixture
def setup(tmp_path):
    """Writes a project around a model without weights, and gives its config's path."""

    def write(config=None, tasks=None, shape=QWEN3_06B, **files):
        model = write_model(tmp_path / "model", shape)
        return write_project(tmp_path / "project", {"model": str(model)} | (config or {}), tasks, **files)

    return write


@pytest.fixture(scope="session")
def check():
    """Gives one result for one name, and a list for several. With `env`, it goes through the command line."""

    def run(config, *names, env=None, expect=0):
        if env is None:
            results = run_checks(load_project(config), only=names)
        else:
            done = lwb("doctor", config, "--json", *(f"--only={name}" for name in names), env=env, expect=expect)
            results = [Result(**each) for each in json.loads(done.stdout)["checks"]]
        assert sorted(result.name for result in results) == sorted(names)
        results.sort(key=lambda result: names.index(result.name))
        return results[0] if len(names) == 1 else results

    return run


@pytest.fixture(scope="session")
def gpus(tmp_path_factory):
    """Gives the environment in which NVML reports these cards. `held` GiB of the first belong to `holder`."""
    if shutil.which("cc") is None:
        pytest.skip("there is no C compiler for the stand-in of NVML")
    folder = tmp_path_factory.mktemp("nvml")
    source = Path(__file__).with_name("nvml.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True)

    def environment(cards=1, gib=24, held=0, holder=0, error=0):
        settings = {"CARDS": cards, "GIB": gib, "HELD_GIB": held, "HOLDER": holder, "ERROR": error}
        visible = {"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(cards))), "LD_LIBRARY_PATH": str(folder)}
        return visible | {f"NVML_{name}": str(value) for name, value in settings.items()}

    return environment


@pytest.fixture
def interpreter(tmp_path):
    """Gives the `runtime` of a Python that has only these packages, each of them a version and a module's source."""

    def make(torch=("2.11.0", ""), ms_swift=("4.6.0", ""), msgspec=("0.23.0", ""), **others):
        site = tmp_path / "site"
        site.mkdir()
        for name, package in ({"torch": torch, "ms_swift": ms_swift, "msgspec": msgspec} | others).items():
            if package:
                (info := site / f"{name}-{package[0]}.dist-info").mkdir()
                (info / "METADATA").write_text(f"Name: {name}\nVersion: {package[0]}\n")
                (site / f"{name}.py").write_text(package[1])
        python = tmp_path / "python"
        python.write_text(f'#!/bin/sh\nPYTHONPATH={site} exec {sys.executable} -S "$@"\n')
        python.chmod(0o755)
        return {"runtime": {"python": str(python)}}

    return make

"""Other projects' programs, each installed once in a folder of its own, since they need other Pythons or versions."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from platformdirs import user_cache_path

_CACHE = user_cache_path("lightning-workbench-tests")


def _python_312():
    named = [sys.executable, *map(shutil.which, ("python3.12", "python3.13"))]
    for python in filter(None, [*named, *Path.home().glob(".pyenv/versions/3.1[23].*/bin/python")]):
        if (
            subprocess.run(
                [python, "-c", "import sys; assert sys.version_info >= (3, 12)"], capture_output=True
            ).returncode
            == 0
        ):
            return python
    pytest.skip("there is no Python 3.12 or 3.13")


def _once(name, *commands):
    folder = _CACHE / name
    if not (folder / ".whole").exists():
        shutil.rmtree(folder, ignore_errors=True)
        for command in commands:
            subprocess.run([str(word).format(folder) for word in command], check=True)
        (folder / ".whole").touch()
    return folder / "bin"


def from_pip(*requirements, python=None):
    """The folder with their programs."""
    create = [python or _python_312(), "-m", "venv", "{}"]
    return _once(requirements[0].replace("==", "-"), create, ["{}/bin/pip", "install", "--quiet", *requirements])


def kubernetes():
    """The folder with kube-apiserver and etcd."""
    if (found := shutil.which("kube-apiserver")) and Path(found).with_name("etcd").exists():
        return Path(found).parent
    if not shutil.which("micromamba"):
        pytest.skip("there is neither kube-apiserver with etcd, nor micromamba to install them")
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", "{}", "--channel", "conda-forge"]
    return _once("kubernetes", [*create, "kubernetes-server", "etcd"])

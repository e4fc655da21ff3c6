"""Stands in for what needs CUDA before any plugin is loaded, such as Transformer Engine. Nothing in it computes."""

import importlib.abc
import importlib.machinery
import os
import runpy
import sys
import types
from pathlib import Path


class _Anything(type):
    def __getattr__(cls, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return _Anything(name, (), {})


class _Module(types.ModuleType):
    __version__ = "2.9.0"

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return _Anything(name, (), {})


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] == "transformer_engine" and "megatron" in sys.modules:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return _Module(spec.name)

    def exec_module(self, module):
        pass


sys.meta_path.append(_Finder())

# The workbench takes this flag as leave to plan without a GPU, but Megatron-SWIFT does not know it.
if "--use_cpu" in sys.argv and "--micro_batch_size" in sys.argv:
    del sys.argv[sys.argv.index("--use_cpu") : sys.argv.index("--use_cpu") + 2]

# The trainer connects to a rollout server before it loads any plugin, and vLLM's own workers load none.
is_trainer = "--vllm_server_host" in sys.argv and "LOCAL_RANK" in os.environ
if is_trainer or ("--multiprocessing-fork" in sys.argv and os.environ.get("WORKBENCH_ROLE") == "server"):
    runpy.run_path(str(Path(__file__).parents[1] / "cpu_server.py"))

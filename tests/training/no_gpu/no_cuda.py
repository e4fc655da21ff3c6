"""Sends what Megatron puts on a GPU to the CPU instead."""

import torch
from torch.overrides import TorchFunctionMode


class _OnCpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if str(kwargs.get("device")).startswith("cuda"):
            kwargs["device"] = "cpu"
        return function(*args, **kwargs)


_OnCpu().__enter__()
torch.cuda.current_device = lambda: "cpu"
torch.cuda.synchronize = lambda *_: None

"""An ms-swift plugin that lets `swift rollout` run without a GPU: weights travel over TCP in place of NCCL."""

import contextlib

import torch
from swift.arguments import RolloutArguments
from swift.pipelines.infer import rollout
from swift.rlhf_trainers import vllm_client


class TcpCommunicator:
    device = torch.device("cpu")

    def __init__(self, group, device):
        self.group, self.rank = group, group.rank

    def broadcast(self, tensor, src, stream=None):
        tensor.copy_(self.group.broadcast_obj(tensor if self.rank == src else None, src))


rollout.PyNcclCommunicator = vllm_client.PyNcclCommunicator = TcpCommunicator
rollout.synchronize = vllm_client.synchronize = lambda *_: None
rollout._set_visible_devices_for_dp_rank = lambda *_: None
torch.cuda.device = torch.cpu.device = lambda _: contextlib.nullcontext()
torch.cuda.current_stream = lambda *_: None
RolloutArguments._check_device_count = lambda _: None

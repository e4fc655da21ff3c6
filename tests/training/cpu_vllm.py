"""An ms-swift plugin that lets the CPU build of vLLM take new weights. It repacks and frees them otherwise."""

import torch
from vllm.model_executor.layers import utils


def keep_plain_weights(layer, remove_weight=False):
    layer.cpu_linear = torch.nn.functional.linear


utils.dispatch_cpu_unquantized_gemm = keep_plain_weights

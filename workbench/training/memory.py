"""Estimates a plan's peak GPU memory from the model's dimensions. docs/hardware.md explains the terms."""

from workbench.config.schema import Training
from workbench.training.algorithms import Algorithm
from workbench.training.cards import GIB
from workbench.training.plan import Memory, Plan
from workbench.training.shape import Shape

PROCESS_OVERHEAD = GIB
"""The CUDA context, and the workspaces of cuBLAS and NCCL."""
_VLLM_OVERHEAD = GIB
_LOGIT_BYTES = 12
"""The logits, their log-softmax, the entropy's intermediate and the gradients, in 16 and 32 bits."""


def _resident(plan: Plan, shape: Shape, training: Training) -> float:
    """Weights, gradients, optimiser state and the reference model."""
    dense = (shape.parameters - shape.expert_parameters) / plan.tensor_parallel
    held = (dense + shape.expert_parameters / plan.expert_parallel) / plan.pipeline_parallel
    weights = 2 * held / (plan.copies if plan.deepspeed == "zero3" else 1)
    lora = training.tuner == "lora"
    trained = shape.adapter_width * training.lora_rank * held / shape.parameters if lora else held
    # Megatron-SWIFT loads a reference model whether or not the algorithm uses one.
    reference = weights if not lora and (Algorithm.of(training).beta or plan.preset == "megatron") else 0
    if plan.preset == "megatron":
        state = trained * (4 + 12 / plan.copies)
    elif plan.deepspeed:
        state = trained * 18 / plan.copies
    else:
        state = trained * (16 if lora else 6)
    return weights + reference + state


def _activations(plan: Plan, shape: Shape) -> float:
    """With checkpointing, each layer's input is kept, and the inside of one layer at a time."""
    tokens = plan.micro_batch * plan.context / plan.context_parallel
    per_token = 2 * shape.hidden * shape.layers + 34 * shape.hidden + 12 * shape.feed_forward
    return tokens * (per_token + _LOGIT_BYTES * shape.vocabulary) / plan.tensor_parallel


def vllm_minimum(plan: Plan, shape: Shape) -> float:
    """What vLLM needs in order to start: the weights, and the cache for one sequence of full length."""
    cache = shape.cache_bytes_per_token * plan.context / min(plan.sampler_parallel, shape.kv_heads)
    return 2 * shape.parameters / plan.sampler_parallel + cache + _VLLM_OVERHEAD


def weight_sync_batches(shape: Shape | None) -> int | None:
    """Into how many parts the layers are cut, so that only one part at a time is gathered and merged for vLLM."""
    return min(shape.layers, 16) if shape else None


def estimate(plan: Plan, shape: Shape, training: Training) -> Memory:
    resident = _resident(plan, shape, training) + PROCESS_OVERHEAD
    in_transit = 2 * shape.parameters / (weight_sync_batches(shape) or 1)
    if plan.sampler == "transformers":
        cached_tokens = min(65_536, plan.context * training.tasks_per_step * training.samples_per_task // plan.ranks)
        gathered = 2 * shape.parameters * (plan.deepspeed == "zero3")
        sampling, syncing = resident + gathered + shape.cache_bytes_per_token * cached_tokens, resident
    else:
        sampling = vllm_minimum(plan, shape) + PROCESS_OVERHEAD
        # vLLM's weights wake up before the trainer's are offloaded.
        syncing = resident + in_transit + 2 * shape.parameters / plan.sampler_parallel * (plan.sampler == "colocated")
    return Memory(int(sampling), int(syncing), int(resident + _activations(plan, shape)))

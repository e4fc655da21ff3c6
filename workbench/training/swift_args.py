"""ms-swift's command line, and how far the user's own `swift_args` may change it."""

import json
from pathlib import Path
from typing import Any

from workbench.config.project import Project
from workbench.errors import InputError

Arguments = dict[str, Any]

PLUGIN = Path(__file__).with_name("plugin") / "entry.py"

# What the supervisor has to know or to do itself, and what to set instead.
_OWNED = {
    "model": ["model"],
    "tasks": ["dataset", "val_dataset", "split_dataset_ratio", "eval_strategy"],
    "reward": ["reward_funcs", "reward_weights", "reward_model"],
    "agent": ["multi_turn_scheduler", "max_turns", "gym_env", "use_gym_env", "stop_words"],
    "`run --output`": ["output_dir", "add_version"],
    "`resume`": ["resume_from_checkpoint"],
    "the environment variable HF_TOKEN": ["hub_token"],
    "hardware.sampler": ["use_vllm", "vllm_mode"],
    "hardware.sampler_parallel": ["vllm_tensor_parallel_size"],
    "hardware.tensor_parallel": ["tensor_model_parallel_size"],
    "hardware.pipeline_parallel": ["pipeline_model_parallel_size"],
    "hardware.context_parallel": ["context_parallel_size", "sequence_parallel_size"],
    "training.steps": ["max_steps", "train_iters", "num_train_epochs"],
    "training.samples_per_task": ["num_generations"],
    "training.tasks_per_step": ["generation_batch_size", "global_batch_size", "gradient_accumulation_steps"],
    "training.micro_batch": ["per_device_train_batch_size", "micro_batch_size"],
    "training.updates_per_step": ["steps_per_generation", "num_iterations", "async_generate"],
    "training.max_tokens": ["max_completion_length"],
    "training.context": ["max_length", "vllm_max_model_len"],
    "training.max_pixels": ["max_pixels"],
    "training.temperature": ["temperature"],
    "training.top_p": ["top_p", "top_k", "min_p", "repetition_penalty"],
    "training.tuner": ["tuner_type"],
    "training.save_every": ["save_steps", "save_strategy", "save_only_model", "no_save_optim", "async_save"],
    "training.keep_checkpoints": ["save_total_limit"],
}
# What decides how a prompt is rendered or a model is loaded, and so applies to every process that samples.
FOR_SAMPLERS = (
    *("model_type", "model_revision", "torch_dtype", "attn_impl", "rope_scaling", "use_hf", "external_plugins"),
    *("template", "template_backend", "agent_template", "system", "enable_thinking", "preserve_thinking"),
    *("add_non_thinking_prefix", "response_prefix", "vllm_enforce_eager", "vllm_gpu_memory_utilization"),
    *("vllm_enable_prefix_caching", "vllm_max_num_seqs", "vllm_engine_kwargs", "vllm_enable_lora"),
)


def as_argv(arguments: Arguments) -> list[str]:
    argv = []
    for name, value in arguments.items():
        if value is not None:
            items = value if isinstance(value, list) else [value]
            argv += [f"--{name}", *(json.dumps(item) if isinstance(item, bool | dict) else str(item) for item in items)]
    return argv


def with_users(arguments: Arguments, project: Project, only: tuple[str, ...] | None = None) -> Arguments:
    own = dict(project.config.training.swift_args)
    for instead, names in _OWNED.items():
        for name in own.keys() & names:
            raise InputError(f"training.swift_args.{name}: the workbench sets this itself. Use {instead}.")
    if plugins := own.get("external_plugins"):
        paths = plugins if isinstance(plugins, list) else [plugins]
        own["external_plugins"] = [*(str(project.path(str(path))) for path in paths), str(PLUGIN)]
    return arguments | {name: value for name, value in own.items() if only is None or name in only}

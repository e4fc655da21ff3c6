"""An ms-swift plugin that lets Megatron-SWIFT's GRPO trainer run without a GPU.

Its model, optimiser and checkpoint files need CUDA, so plain Transformers and torch stand in for those three.
The arguments, the training loop, Megatron's schedule, the collation, the loss and the weight sync are the real ones.
"""

from pathlib import Path
from types import SimpleNamespace

import no_cuda  # noqa: F401
import torch
from megatron.core import mpu
from megatron.core.enums import ModelType
from megatron.core.transformer import TransformerConfig
from swift.megatron.trainers import base, rlhf_mixin
from swift.megatron.trainers.base import BaseMegatronTrainer
from transformers import AutoModelForCausalLM


class Model(torch.nn.Module):
    model_type = ModelType.encoder_or_decoder

    def __init__(self, args):
        super().__init__()
        self.inner = AutoModelForCausalLM.from_pretrained(args.mcore_model or args.model_dir)
        self.config = TransformerConfig(num_layers=2, hidden_size=128, num_attention_heads=2)

    def forward(self, input_ids, position_ids, **_):
        return self.inner(input_ids=input_ids, position_ids=position_ids, use_cache=False).logits

    def set_input_tensor(self, tensor):
        pass

    def zero_grad_buffer(self):
        pass


class Optimiser(torch.optim.Adam):
    def scale_loss(self, loss):
        return loss

    def step(self):
        gradients = [parameter.grad for parameter in self.param_groups[0]["params"]]
        for gradient in gradients:
            torch.distributed.all_reduce(gradient, group=mpu.get_data_parallel_group())
            gradient /= mpu.get_data_parallel_world_size()
        norm = float(torch.nn.utils.get_total_norm(gradients))
        super().step()
        return True, norm, 0


def prepare_model(trainer):
    model = Model(trainer.args)
    trainer.unwrapped_models = trainer.wrapped_models = trainer.peft_models = [model]
    trainer.config = model.config
    trainer.bridge = SimpleNamespace(export_weights=lambda *_, **__: iter(model.inner.state_dict().items()))


def save_checkpoint(trainer):
    folder = trainer.state.last_model_checkpoint = str(
        Path(trainer.args.output_dir, f"checkpoint-{trainer.state.iteration}")
    )
    if torch.distributed.get_rank() == 0:
        trainer.unwrapped_models[0].inner.save_pretrained(folder)


BaseMegatronTrainer.prepare_model = prepare_model
BaseMegatronTrainer.save_checkpoint = save_checkpoint
BaseMegatronTrainer.get_optimizer_and_scheduler = lambda trainer: (
    Optimiser(trainer.unwrapped_models[0].parameters(), lr=trainer.args.lr),
    SimpleNamespace(step=lambda increment: None),
)
base.warmup_jit_function = base.finalize_model_grads = lambda *_, **__: None
rlhf_mixin.get_mcore_model = lambda *_: []
base.should_disable_forward_pre_hook = lambda args: False

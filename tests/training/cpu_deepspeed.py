"""An ms-swift plugin that lets DeepSpeed use its CPU back end, which `use_cpu` would switch off."""

from accelerate import DistributedType, PartialState
from transformers import TrainingArguments

post_init = TrainingArguments.__post_init__


def with_deepspeed(arguments):
    arguments.use_cpu = False
    post_init(arguments)


TrainingArguments.__post_init__ = with_deepspeed
PartialState._prepare_backend = lambda *_: ("gloo", DistributedType.MULTI_CPU)

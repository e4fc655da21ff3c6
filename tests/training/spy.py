"""An ms-swift plugin that writes down what reaches the loss, and what `generate` really returned."""

import json
import os
from pathlib import Path

import torch
from swift.rlhf_trainers.grpo_trainer import GRPOTrainer
from transformers import GenerationMixin, LlamaModel

loss, generate = GRPOTrainer._compute_loss_and_metrics, GenerationMixin.generate
forward = LlamaModel.forward


def write(kind, record):
    with Path(f"spy-{kind}-{os.environ.get('RANK', 0)}.jsonl").open("a") as file:
        file.write(json.dumps(record) + "\n")


def spied_loss(trainer, model, inputs, batch):
    width = inputs["input_ids"].shape[1]
    for row, ids in enumerate(inputs["input_ids"].tolist()):
        mask = batch.completion_mask[row]
        record = {
            "step": trainer.version + 1,
            "ids": ids[: int(inputs["attention_mask"][row].sum())] if "attention_mask" in inputs else ids,
            "positions": (mask.nonzero()[:, 0] + width - len(mask)).tolist(),
            "advantages": batch.advantages[row][mask].tolist(),
            "logprobs": batch.rollout_per_token_logps[row][mask].tolist(),
        }
        write("loss", record)
    return loss(trainer, model, inputs, batch)


def spied_generate(model, **arguments):
    output = generate(model, **arguments)
    for row, mask in zip(output.tolist(), arguments["attention_mask"].tolist(), strict=True):
        prompt = [token for token, real in zip(row, mask, strict=False) if real]
        write("generate", {"prompt": prompt, "continuation": row[len(mask) :], "batch": len(output)})
    return output


def spied_forward(model, input_ids=None, **arguments):
    if torch.is_grad_enabled() and input_ids is not None:
        write("forward", input_ids.numel())
    return forward(model, input_ids=input_ids, **arguments)


LlamaModel.forward = spied_forward
GRPOTrainer._compute_loss_and_metrics = spied_loss
GenerationMixin.generate = spied_generate

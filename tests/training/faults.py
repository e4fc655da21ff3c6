"""An ms-swift plugin that holds the trainer at a chosen point, or makes one rank run out of memory."""

import os
import time
from pathlib import Path

import torch
from swift.rlhf_trainers.grpo_trainer import GRPOTrainer

FAULT = os.environ.get("TEST_FAULT")
loss, save = GRPOTrainer._compute_loss_and_metrics, torch.save


def hold():
    Path("held").write_text(str(os.getpid()))
    time.sleep(600)


def faulty_loss(trainer, model, inputs, batch):
    if FAULT == "update" and trainer.version == 3:
        hold()
    if FAULT == "memory" and trainer.version == 1 and os.environ["RANK"] == "1" and len(inputs["input_ids"]) > 1:
        torch.empty(1 << 60, dtype=torch.uint8)
    return loss(trainer, model, inputs, batch)


def faulty_save(value, path, *arguments, **options):
    save(value, path, *arguments, **options)
    if FAULT == "save" and str(path).endswith("checkpoint-4/optimizer.pt"):
        os.truncate(path, 1000)
        hold()


GRPOTrainer._compute_loss_and_metrics = faulty_loss
torch.save = faulty_save

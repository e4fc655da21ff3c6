"""An ms-swift plugin that writes down what reaches SFT's loss, and can hold an update until a file exists."""

import json
import os
import time
from pathlib import Path

from swift.trainers.seq2seq_trainer import Seq2SeqTrainer

compute_loss = Seq2SeqTrainer.compute_loss


def spied(trainer, model, inputs, *arguments, **options):
    while trainer.state.global_step == 3 and (gate := os.environ.get("TEST_GATE")) and not Path(gate).exists():
        time.sleep(0.05)
    with Path(f"spy-sft-{os.environ.get('RANK', 0)}.jsonl").open("a") as file:
        for ids, labels in zip(inputs["input_ids"].tolist(), inputs["labels"].tolist(), strict=True):
            file.write(json.dumps({"update": trainer.state.global_step + 1, "ids": ids, "labels": labels}) + "\n")
    return compute_loss(trainer, model, inputs, *arguments, **options)


Seq2SeqTrainer.compute_loss = spied

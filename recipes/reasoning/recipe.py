"""GSM8K with each worked solution as a think-then-answer reply, which SFT learns before GRPO."""

import re
from dataclasses import replace
from pathlib import Path

from recipes.description import SMALL_RUN, Row, Splits
from recipes.gsm8k import recipe as gsm8k


def _with_reply(row: Row) -> Row:
    # GSM8K marks each calculation for a calculator, as in <<3*4=12>>.
    steps = re.sub(r"<<.*?>>", "", row["solution"].rpartition("####")[0]).strip()
    reply = f"<think>\n{steps}\n</think>\n\n<answer>{row['answer']}</answer>"
    return {"id": row["id"], "question": row["question"], "answer": row["answer"], "response": reply}


def _split(folder: Path) -> Splits:
    return {split: list(map(_with_reply, rows)) for split, rows in gsm8k.split(folder).items()}


RECIPE = replace(
    gsm8k.RECIPE,
    summary="A plain model learns to think, then answer: SFT on worked solutions, then GRPO.",
    solve=lambda row: [row["response"]],
    other_agents={},
    split=_split,
    on_cpu=SMALL_RUN | {"training.max_tokens": 160, "sft.limit": 96, "sft.batch_size": 4, "sft.learning_rate": 1e-3},
)

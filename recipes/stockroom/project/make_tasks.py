"""Writes data/: a few tasks to train on, and more that are held out. No question occurs twice."""

import json
import random
from pathlib import Path

from stockroom import ITEMS, fact

QUESTIONS = {
    "count": ["How many {} are in stock?", "Count our {} for me."],
    "price": ["What is the price of {}?", "How much do {} cost?"],
    "shelf": ["Which shelf has the {}?", "Where do we keep {}?"],
}

dice = random.Random(0)
rows = [
    {
        "id": f"{tool}({item})-{room}",
        "question": question.format(item),
        "answer": str(fact(room, tool, item)),
        "room": room,
    }
    for room, (tool, question, item) in enumerate((t, q, i) for t in QUESTIONS for q in QUESTIONS[t] for i in ITEMS)
]
dice.shuffle(rows)
for name, part in {"train": rows[:24], "test": rows[24:88]}.items():
    Path(__file__).with_name("data").joinpath(f"{name}.jsonl").write_text(
        "".join(json.dumps(row) + "\n" for row in part)
    )

"""Writes data/train.jsonl and data/test.jsonl. No pair of numbers occurs twice."""

import json
import random
from pathlib import Path

FORMS = [
    ("What is {a} + {b}?", "+"),
    ("What is {a} * {b}?", "*"),
    ("What is {a} - {b}?", "-"),
    ("Add {a} and {b}.", "+"),
    ("Multiply {a} by {b}.", "*"),
    ("Mia has {a} cards and gets {b} more. How many now?", "+"),
    ("There are {a} boxes of {b} pens. How many pens?", "*"),
    ("A shop has {a} cups and sells {b}. How many are left?", "-"),
]
SIZES = {"train": 256, "test": 64}


def main() -> None:
    generator = random.Random(0)
    pairs = iter(generator.sample([(a, b) for a in range(100, 1000) for b in range(12, 100)], sum(SIZES.values())))
    for split, size in SIZES.items():
        lines = []
        for number in range(size):
            (text, sign), (a, b) = FORMS[number % len(FORMS)], next(pairs)
            answer = {"+": a + b, "-": a - b, "*": a * b}[sign]
            lines.append(json.dumps({"id": f"{a}{sign}{b}", "question": text.format(a=a, b=b), "answer": str(answer)}))
        (Path(__file__).parent / "data" / f"{split}.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()

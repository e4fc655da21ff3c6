"""GSM8K: its test file as it is, and validation tasks drawn from its training file."""

from pathlib import Path

from recipes.description import Original, Recipe, Row, Splits, json_lines, with_validation
from recipes.other_agents import FOR_MATHEMATICS

_COMMIT = "3101c7d5072418e28b9008a6636bde82a006892c"
_FOLDER = f"https://raw.githubusercontent.com/openai/grade-school-math/{_COMMIT}/grade_school_math/data"


def _rows(folder: Path, split: str) -> list[Row]:
    return [
        {
            "id": f"gsm8k/{split}/{number}",
            "question": row["question"],
            "answer": row["answer"].rpartition("####")[2].strip(),
            "solution": row["answer"],
        }
        for number, row in enumerate(json_lines(folder / f"{split}.jsonl"))
    ]


def split(folder: Path) -> Splits:
    return with_validation(_rows(folder, "train"), 256) | {"test": _rows(folder, "test")}


RECIPE = Recipe(
    summary="Grade-school word problems, scored by the final number.",
    solve=lambda row: [row["solution"]],
    other_agents=FOR_MATHEMATICS,
    originals=(
        Original(f"{_FOLDER}/train.jsonl", "17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465", 4166206),
        Original(f"{_FOLDER}/test.jsonl", "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14", 749738),
    ),
    split=split,
)

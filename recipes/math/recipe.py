"""MATH as PRM800K splits it: 12,000 problems to train on, and MATH-500, which is only ever tested on."""

from pathlib import Path

from recipes.description import Original, Recipe, Row, Splits, json_lines, with_validation
from recipes.other_agents import FOR_MATHEMATICS

# The files are in Git LFS, for which raw.githubusercontent.com gives only a pointer.
_REPOSITORY = "https://media.githubusercontent.com/media/openai/prm800k"


def _rows(file: Path) -> list[Row]:
    kept = ("problem", "answer", "solution", "subject", "level")
    return [
        {"id": row["unique_id"].removesuffix(".json")} | {key: row.get(key) for key in kept} for row in json_lines(file)
    ]


def _split(folder: Path) -> Splits:
    train = folder / "train.jsonl"
    return (with_validation(_rows(train), 256) if train.exists() else {}) | {"test": _rows(folder / "test.jsonl")}


RECIPE = Recipe(
    summary="Competition mathematics, tested on MATH-500.",
    solve=lambda row: [row["solution"]],
    other_agents=FOR_MATHEMATICS,
    originals=(
        Original(
            f"{_REPOSITORY}/00811d6de065642a6967b9017d4cee59550c0ef4/prm800k/math_splits/train.jsonl",
            "90d96daeac3fe343ebb1e22ce93dd99690f75983e957f88de42f87cffe1e8076",
            10_896_985,
            without="the project can evaluate but not train: MATH-500 is for testing only",
        ),
        Original(
            f"{_REPOSITORY}/7ecc794703b2877f63226f2477a49b34f9b25163/prm800k/math_splits/test.jsonl",
            "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
            446_564,
        ),
    ),
    split=_split,
)

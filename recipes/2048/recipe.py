"""2048: every possible opening board is a task, and a search that knows the coming tiles shows that each can be won."""

import copy
import itertools
import random
from pathlib import Path

from recipes.description import SMALL_RUN, Recipe, Row, Splits

from .project.game import MOVES, Game

_SIZES = {"test": 64, "validation": 32}


def _split(_: Path) -> Splits:
    openings = list(itertools.product(itertools.combinations(range(16), 2), itertools.product((2, 4), repeat=2)))
    random.Random(0).shuffle(openings)
    rows: list[Row] = []
    for seed, (places, tiles) in enumerate(openings):
        board = [dict(zip(places, tiles, strict=True)).get(place, 0) for place in range(16)]
        rows.append({"id": f"2048/{seed}", "question": str(Game(board, seed)), "board": board, "seed": seed})
    rest = iter(rows)
    return {split: list(itertools.islice(rest, size)) for split, size in _SIZES.items()} | {"train": list(rest)}


def _win(game: Game) -> list[str] | None:
    """Depth first, and the emptiest board first."""
    options = [(move, copy.copy(game)) for move in MOVES]
    for move, after in options:
        after.play(move)
    for move, after in sorted(options, key=lambda option: (not option[1].won, -option[1].board.count(0))):
        if after.won:
            return [f"<move>{move}</move>"]
        if not after.over and (rest := _win(after)):
            return [f"<move>{move}</move>", str(after), *rest]
    return None


RECIPE = Recipe(
    summary="A Python agent plays 2048 up to the tile 128, over many turns.",
    solve=lambda row: _win(Game(row["board"], row["seed"])) or [""],
    agent="python",
    split=_split,
    on_cpu=SMALL_RUN | {"training.max_tokens": 16, "training.context": 2048, "agent.max_turns": 16},
)

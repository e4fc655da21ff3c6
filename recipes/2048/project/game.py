"""The rules. A game follows from its opening board, its seed and the moves, so the reward can play it again."""

import random
import re
from typing import Any

GOAL = 128

_ROWS = [[4 * row + column for column in range(4)] for row in range(4)]
_COLUMNS = [[4 * row + column for row in range(4)] for column in range(4)]
# For each move, the lines of places, starting at the edge that the tiles slide to.
MOVES = {
    "left": _ROWS,
    "right": [line[::-1] for line in _ROWS],
    "up": _COLUMNS,
    "down": [line[::-1] for line in _COLUMNS],
}


def read_move(reply: Any) -> str | None:
    """The whole reply has to be the move."""
    match = re.fullmatch(r"\s*<move>\s*(left|right|up|down)\s*</move>\s*", str(reply))
    return match[1] if match else None


def slide(line: list[int]) -> list[int]:
    tiles, merged = [tile for tile in line if tile], []
    while tiles:
        tile = tiles.pop(0)
        merged.append(tile + tiles.pop(0) if tiles[:1] == [tile] else tile)
    return merged + [0] * (len(line) - len(merged))


class Game:
    def __init__(self, board: list[int], seed: int) -> None:
        self.board, self.seed, self.moves = board, seed, 0

    @property
    def won(self) -> bool:
        return max(self.board) >= GOAL

    @property
    def over(self) -> bool:
        """A full board ends the game, even if tiles could still merge."""
        return self.won or 0 not in self.board

    def play(self, move: str) -> None:
        """A tile appears even if nothing moved, so no game goes on for ever."""
        board = [0] * 16
        for line in MOVES[move]:
            for place, tile in zip(line, slide([self.board[place] for place in line]), strict=True):
                board[place] = tile
        chance = random.Random(f"{self.seed} {self.moves}")
        free = [place for place, tile in enumerate(board) if not tile]
        board[free[int(chance.random() * len(free))]] = 2 if chance.random() < 0.9 else 4
        self.board, self.moves = board, self.moves + 1

    def __str__(self) -> str:
        return "\n".join("|".join(str(self.board[place] or "_") for place in row) for row in _ROWS)

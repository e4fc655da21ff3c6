"""Scores a game by playing the policy's moves again, so a game that was cut off counts as far as it got."""

from math import log2
from typing import Any

from game import GOAL, Game, read_move


def replay(episode: dict[str, Any]) -> tuple[Game, bool]:
    """The game at its end, and whether that was a reply that is no move."""
    game = Game(episode["fields"]["board"], episode["fields"]["seed"])
    for message in episode["messages"][episode["prompt_length"] :]:
        if message["role"] == "assistant" and not game.over:
            if (move := read_move(message["content"])) is None:
                return game, True
            game.play(move)
    return game, False


def won(episode: dict[str, Any]) -> dict[str, Any]:
    game, _ = replay(episode)
    return {"score": float(game.won), "explanation": f"largest tile {max(game.board)} after {game.moves} moves"}


def progress(episode: dict[str, Any]) -> dict[str, Any]:
    """Mostly the largest tile, and a little the sum of all."""
    game, forfeited = replay(episode)
    if game.won or forfeited:
        return {"score": float(game.won), "explanation": "won" if game.won else "forfeited"}
    largest, total = max(game.board), sum(game.board)
    score = (log2(largest) - 1) / (log2(GOAL) - 1) + 0.2 * (log2(total) - 1) / (log2(GOAL * 16) - 1)
    return {"score": score, "explanation": f"largest tile {largest}, {total} on the board"}


def forfeit(episode: dict[str, Any]) -> dict[str, Any]:
    game, forfeited = replay(episode)
    explanation = f"reply {game.moves + 1} is not a move" if forfeited else "every reply is a move"
    return {"score": float(forfeited), "explanation": explanation}

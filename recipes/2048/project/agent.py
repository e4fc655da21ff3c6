"""Plays one game. The board and the seed come with the task, so the episodes of a group differ only by their moves."""

from typing import Any

from game import Game, read_move
from openai import OpenAI

client = OpenAI()


def solve(task: dict[str, Any]) -> None:
    game = Game(task["fields"]["board"], task["fields"]["seed"])
    messages = list(task["messages"])
    while True:
        reply = client.chat.completions.create(model="policy", messages=messages).choices[0].message.content
        if (move := read_move(reply)) is None:
            return
        game.play(move)
        if game.over:
            return
        messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": str(game)}]

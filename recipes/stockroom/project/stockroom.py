"""A stockroom with three tools. The model writes count(ITEM), price(ITEM) or shelf(ITEM), and is told the result."""

import random
import re
from typing import Any

ITEMS = [
    *("bolts", "nails", "hinges", "washers", "screws", "hooks", "clamps", "valves", "fuses", "springs", "ropes"),
    *("pipes", "tiles", "lamps", "gloves", "brushes", "chains", "locks", "wheels", "filters", "cables", "buckets"),
]
TOOLS = ("count", "price", "shelf")
OPENING = [
    {"role": "system", "content": "Use count(), price() or shelf() to answer."},
    {"role": "user", "content": "How many pens are left?"},
    {"role": "assistant", "content": "count(pens)"},
    {"role": "user", "content": "Result: 39"},
    {"role": "assistant", "content": "Answer: 39"},
]


def fact(room: int, tool: str, item: str) -> int:
    return random.Random(f"{room} {tool} {item}").randint(10, 99)


class Stockroom:
    def reset(self, task: dict[str, Any]) -> list[dict[str, str]]:
        self.room = task["fields"]["room"]
        return [*OPENING, task["messages"][-1]]

    def step(self, reply: str) -> tuple[str, float, bool]:
        """A reply without a call is the final answer. The reward compares it with the reference."""
        if (call := re.search(r"(\w+)\(\W*(\w*)", reply)) is None:
            return "", 0, True
        if call[1] not in TOOLS:
            return "Error: no such tool", 0, False
        if call[2] not in ITEMS:
            return "Error: no such item", 0, False
        return f"Result: {fact(self.room, call[1], call[2])}", 0, False

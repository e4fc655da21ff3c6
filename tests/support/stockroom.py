"""The stockroom recipe, and a few rules that stand in for its helper model."""

import json
import re
import shutil
import zlib

from tests.support.commands import lwb
from workbench.config import editing
from workbench.recipes.catalog import FOLDER

ITEMS = ["bolts", "nails", "hinges", "ropes", "lamps", "cables", "locks", "tiles", "pipes", "fuses", "hooks"]
WORDING = {"count": "Tell me how many {} remain.", "price": "What would {} cost me?", "shelf": "On what shelf are {}?"}
CLUES = {"price": "price|cost", "shelf": "shelf|where", "count": "many|count"}


def project(folder, url, **changes):
    """`changes` have double underscores for dots."""
    shutil.copytree(FOLDER / "stockroom" / "project", folder)
    changes = {key.replace("__", "."): value for key, value in changes.items()} | {"evolve.helper.url": url}
    file = folder / "workbench.yaml"
    editing.save(file, editing.edited(file.read_text(), changes))
    return file


def synthetic_rows(file):
    return [json.loads(line) for line in (file.parent / "data" / "synthetic.jsonl").read_text().splitlines()]


def synthesize(file, *options, expect=0):
    return lwb("synthesize", file, *options, expect=expect)


def role_of(body):
    first = body["messages"][0]["content"]
    marks = {"Label each turn": "label", "Draw at most": "draw", "Propose up to": "propose"}
    marks |= {"together with a solution": "verify", "Decide whether an agent": "judge"}
    explores = any("Explore instead" in message["content"] for message in body["messages"])
    return next((role for mark, role in marks.items() if mark in first), "explore" if explores else "replay")


def tool_for(question):
    return next(tool for tool, clue in CLUES.items() if re.search(clue, question.lower()))


def _explore(messages):
    """It is given no seed, so its only chance comes from what the room has told it."""
    told = [message["content"] for message in messages[6:] if message["role"] == "user"]
    dice = zlib.crc32("".join(told).encode())
    return "That is enough." if len(told) == 4 else f"{list(WORDING)[dice % 3]}({ITEMS[dice // 3 % len(ITEMS)]})"


def _replay(messages):
    if messages[-1]["content"].startswith(("Result", "Error")):
        return messages[-1]["content"].replace("Result", "Answer")
    return messages[-1]["content"].splitlines()[-1]


def _propose(material):
    calls = [re.fullmatch(r"(\w+)\((\w+)\)", turn["text"]) for turn in material["exploration"]]
    return [{"task": WORDING[call[1]].format(call[2]), "solution": [call[0]]} for call in calls[1:] if call]


def _label(material):
    question, labels, result = material["task"][-1]["text"], [], None
    for turn in material["turns"]:
        said, call = turn["agent"]["text"], re.search(r"(\w+)\(\W*(\w+)", turn["agent"]["text"])
        if call:
            good = result is None and call[1] == tool_for(question) and call[2] in question
            result = turn["then"][0]["text"].split()[-1] if good and turn["then"] else result
        else:
            good = result is not None and result in said
        labels.append({"turn": turn["turn"], "label": "good" if good else "bad", "reason": f"It said {said[:20]}"})
    return labels


def _judge(material):
    return material["reference"].split()[-1] in material["final_response"] and "turns" in material


def helper(body):
    role, messages = role_of(body), body["messages"]
    if role in ("explore", "replay"):
        return (_explore if role == "explore" else _replay)(messages)
    material = json.loads(messages[1]["content"])
    if role == "draw":
        question = next(iter(material.values()))["task"][-1]["text"]
        kind = " ".join(question.split()[:3]) + " " + " ".join(re.findall(CLUES[tool_for(question)], question.lower()))
        return json.dumps({"lessons": [{"when": kind, "advice": f"Call {tool_for(question)}() with the item's name."}]})
    answers = {
        "propose": lambda: {"tasks": _propose(material)},
        "verify": lambda: {"achieved": any(turn["text"].startswith("Answer") for turn in material["turns"])},
        "label": lambda: {"turns": _label(material)},
        "judge": lambda: {"explanation": "Compared.", "achieved": _judge(material)},
    }
    return f"```json\n{json.dumps(answers[role]())}\n```"

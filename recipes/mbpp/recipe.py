"""MBPP in its authors' splits, without the ten tasks that they keep for few-shot prompts."""

from pathlib import Path

from recipes.description import Original, Recipe, Splits, json_lines
from recipes.other_agents import COMMAND, products, python_agent

_COMMIT = "f82046ba5aabbbb427dbfd38a254d26bff08b533"
_IDS = {"train": range(601, 975), "validation": range(511, 601), "test": range(11, 511)}
_WRITES_A_FILE = {
    # Unlike the Coder models of its family, it calls tools in the form that its chat template asks for.
    "model": "Qwen/Qwen2.5-1.5B-Instruct",
    "tasks.template": "{prompt}\n\nIt has to pass tests like this one:\n{example}\n\n"
    "Use a tool to write the whole code to solution.py in the working folder. Only that file is graded.",
    "agent.place": "sandbox",
    "reward.components.correct.file": "solution.py",
}


def _split(folder: Path) -> Splits:
    rows = {
        row["task_id"]: {
            "id": f"mbpp/{row['task_id']}",
            "question": row["text"],
            "example": row["test_list"][0],
            "answer": row["test_list"],
            "test_setup_code": row["test_setup_code"],
            "code": row["code"],
        }
        for row in json_lines(folder / "mbpp.jsonl")
    }
    return {split: [rows[number] for number in numbers] for split, numbers in _IDS.items()}


RECIPE = Recipe(
    summary="Short Python functions, scored by their tests in a sandbox.",
    solve=lambda row: [f"```python\n{row['code']}\n```"],
    writes=lambda row: {"solution.py": row["code"]},
    other_agents={
        "python": python_agent("with_compiler.py", 3),
        "command": COMMAND,
        **products("tools_workspace.py", _WRITES_A_FILE),
    },
    originals=(
        Original(
            f"https://raw.githubusercontent.com/google-research/google-research/{_COMMIT}/mbpp/mbpp.jsonl",
            "ccf64ceae9c5403bf50a044cb6d505bfd2a2963ee58338ba268fd65beab92a9f",
            563743,
        ),
    ),
    split=_split,
)

"""Small stand-ins for the public files, in their layouts, so that these tests need no dataset."""

import dataclasses
import hashlib
import importlib
import json

import pytest


def problems(first, count):
    return [
        {
            "unique_id": f"p/{n}.json",
            "problem": f"What is {n} + 1?",
            "solution": f"\\boxed{{{n + 1}}}",
            "answer": str(n + 1),
        }
        for n in range(first, first + count)
    ]


def word_problems(first, count):
    return [{"question": row["problem"], "answer": f"Add.\n#### {row['answer']}"} for row in problems(first, count)]


def programs():
    return [
        {
            "task_id": n,
            "text": f"Add {n}.",
            "code": f"def add(x):\r\n\treturn x + {n}",
            "test_list": [f"assert add({x}) == {x + n}" for x in range(3)],
            "test_setup_code": "",
        }
        for n in (11, 12, 511, 601)
    ]


@pytest.fixture
def originals(tmp_path, monkeypatch):
    """Writes a recipe's originals, makes the recipe expect their checksums, and gives their folder."""

    def originals(name, change=lambda files: None):
        files = {
            "gsm8k": {"train.jsonl": word_problems(0, 300), "test.jsonl": word_problems(1000, 4)},
            "math": {"train.jsonl": problems(0, 300), "test.jsonl": problems(1000, 4)},
            "mbpp": {"mbpp.jsonl": programs()},
        }[name]
        change(files)
        module, folder = importlib.import_module(f"recipes.{name}.recipe"), tmp_path / "mirror" / name
        folder.mkdir(parents=True)
        expected = []
        for original in module.RECIPE.originals:
            content = "".join(json.dumps(row) + "\n" for row in files[original.name]).encode()
            (folder / original.name).write_bytes(content)
            expected.append(
                dataclasses.replace(original, sha256=hashlib.sha256(content).hexdigest(), size=len(content))
            )
        monkeypatch.setattr(module, "RECIPE", dataclasses.replace(module.RECIPE, originals=tuple(expected)))
        if name == "mbpp":
            monkeypatch.setattr(module, "_IDS", {"train": [601], "validation": [511], "test": [11, 12]})
        return folder

    return originals

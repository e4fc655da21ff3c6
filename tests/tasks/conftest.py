import json

import pytest

from workbench.tasks.files import TaskFiles


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes or rows of JSON Lines, and gives the path."""

    def write(content, name="tasks.jsonl"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def load(write, tmp_path):
    def load(content, name="tasks.jsonl", **settings):
        return TaskFiles(train=write(content, name).name, **settings).load("train", tmp_path)

    return load

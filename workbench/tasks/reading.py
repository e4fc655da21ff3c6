"""Reads a task file in JSON Lines."""

import json
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.runs.records import Message
from workbench.tasks.task import Task, content_id

_ROLES = ("system", "user", "assistant", "tool")


def _take(row: dict[str, Any], name: str) -> Any:
    key = next((key for key in row if key.strip().lower() == name), None)
    return None if key is None else row.pop(key)


def _messages(row: dict[str, Any]) -> list[Message]:
    messages = _take(row, "messages")
    if messages is None:
        question = _take(row, "question")
        if not isinstance(question, str) or not question.strip():
            raise ValueError('no prompt. Give the row a "question" text or a "messages" list.')
        return [{"role": "user", "content": question}]
    if not isinstance(messages, list) or not messages:
        raise ValueError('"messages" should be a list of objects with "role" and "content".')
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict) or message.get("role") not in _ROLES:
            raise ValueError(f'message {number} needs a "role" out of {", ".join(_ROLES)}.')
    if messages[-1]["role"] == "assistant":
        raise ValueError('the last message is the assistant\'s, which leaves nothing to answer. Move it to "answer".')
    return messages


def _task(row: Any) -> Task:
    if not isinstance(row, dict):
        raise ValueError('not an object. Write one task a line, as in {"question": "…", "answer": "…"}.')
    messages, reference, own_id = _messages(row), _take(row, "answer"), _take(row, "id")
    return Task(content_id(messages, reference, row) if own_id is None else str(own_id), messages, reference, row)


def read_tasks(path: Path) -> list[Task]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Paths in a config start from the config's folder.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    tasks: list[Task] = []
    first: dict[str, tuple[Task, int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            task = _task(json.loads(line))
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{number}: not JSON: {error.msg}. Write one task object a line.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}:{number}: {error}") from None
        other, other_line = first.setdefault(task.id, (task, number))
        if other != task:
            raise InputError(f'{path}:{number}: line {other_line} has the id "{task.id}" too. Give each task its own.')
        tasks.append(task)
    if not tasks:
        raise InputError(f"{path}: holds no tasks. Write one task object a line.")
    return tasks

"""Reads a task file without a config."""

from pathlib import Path

from workbench.tasks.reading import Source
from workbench.tasks.settings import Reading


def read_tasks(path, report=None):
    return [entry.task for entry in Source(str(path), Path(), Reading(), report=report).entries()]

import os
from unittest import mock

import pytest


@pytest.fixture(autouse=True)
def nothing_leaves_this_machine(tmp_path, monkeypatch):
    """The clients run offline, report no errors, and see none of the developer's keys or settings."""
    for name in [name for name in os.environ if name.startswith(("WANDB_", "SWANLAB_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    quiet = {"WANDB_MODE": "offline", "SWANLAB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    places = {"HOME": "home", "XDG_DATA_HOME": "data", "XDG_CACHE_HOME": "cache", "XDG_CONFIG_HOME": "config"}
    for name, value in (quiet | {name: str(tmp_path / folder) for name, folder in places.items()}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("TEST_MARK", str(tmp_path))
    # What a project's .env has added goes again.
    with mock.patch.dict(os.environ):
        yield

import json

import pytest
from click.testing import CliRunner

from workbench.cli import main


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind))


@pytest.fixture
def cli():
    """The real commands, without the second that each start of Python takes."""

    def invoke(*arguments, expect=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result

    return invoke


@pytest.fixture
def rewards(cli):
    return lambda *arguments, expect=0: json.loads(cli("rewards", *arguments, "--json", expect=expect).stdout)

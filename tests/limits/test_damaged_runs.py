"""A run with any one file damaged is read, or refused with a message. `--hypothesis-profile fuzz` tries harder."""

import shutil
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.limits.mutations import wrong_file
from tests.support.recorded import finished_run
from workbench.cli import main

WRITTEN = Path(__file__).parents[1] / "formats" / "written"


def survives(original, data):
    with tempfile.TemporaryDirectory() as folder:
        run = shutil.copytree(original, Path(folder, "run"))
        file = data.draw(st.sampled_from(sorted(str(p.relative_to(run)) for p in run.rglob("*") if p.is_file())))
        (run / file).write_bytes(data.draw(wrong_file((run / file).read_bytes())))
        for command in (["status"], ["episodes", "--json"], ["rewards"], ["compare"], ["report", "--output", folder]):
            result = CliRunner().invoke(main, [*command, str(run)], catch_exceptions=False)
            assert result.exit_code == 0 or result.output


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    return finished_run(tmp_path_factory.mktemp("own") / "run")


@given(data=st.data())
def test_a_run_of_our_own(own_run, data):
    survives(own_run, data)


@pytest.mark.parametrize("name", sorted(path.name for path in WRITTEN.iterdir()))
@settings(max_examples=settings().max_examples // 10)
@given(data=st.data())
def test_another_trainers_run(name, data):
    survives(WRITTEN / name, data)

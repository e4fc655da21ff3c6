from types import SimpleNamespace

import pytest

from workbench.runs.paths import reproducing_config, run_path
from workbench.runs.records import RunInfo


@pytest.mark.parametrize("host", [None, "box", "ada@[fe80::1]"])
def test_commands_for_a_runs_own_machine_leave_out_its_host(host):
    location = f"{host}:/runs/a:1" if host else "/runs/a:1"
    files = SimpleNamespace(location=location, link=host and SimpleNamespace(host=host))
    run = SimpleNamespace(files=files, info=RunInfo(name="a", project="project"))
    assert (str(run_path(run)), reproducing_config(run)) == ("/runs/a:1", "/runs/a:1/project/reproduce.yaml")

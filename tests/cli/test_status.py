import json

from click.testing import CliRunner

from tests.support import recorded
from workbench.cli.status import command
from workbench.runs.files import LocalFiles
from workbench.runs.records import Alert, Diagnosis, Status


def status(folder, *options):
    return CliRunner().invoke(command, [str(folder), *options], catch_exceptions=False).stdout


def test_it_gives_the_last_step_that_counts_and_the_diagnosis_before_the_alerts(tmp_path):
    writer = recorded.start(tmp_path / "run")
    assert json.loads(status(writer.folder, "--json"))["metrics"] == {}
    recorded.add_evaluation(writer, "before", 0, 2)
    assert "before: reward 0.350" in status(writer.folder)
    for step in (1, 2, 3):
        recorded.add_step(writer, step).amend({"entropy": 0.5, "kl": None})
    writer.rewind(2)
    recorded.add_evaluation(writer, "validation", 2, 7)
    alerts = [Alert(name="entropy", message="It climbs.")]
    writer.status(Status(state="failed", step=2, alerts=alerts, diagnosis=Diagnosis(message="It died.")))
    assert status(writer.folder).splitlines()[1:5] == [
        "latest     step 2: reward 0.600, correct 0.500, tidy 1.000",
        "           useful groups 100%, truncated 0%, unscored 0%, entropy 0.5, KL not finite",
        "✗ It died.",
        "! entropy: It climbs.",
    ]
    assert json.loads(status(writer.folder, "--json"))["metrics"]["components/correct"] == 0.5


def test_it_reads_only_the_end_of_a_long_run(tmp_path, monkeypatch):
    writer = recorded.start(tmp_path / "run")
    for step in range(1, 501):
        writer.batch("train", step).close({"reward": step})
    writer.status(Status(state="finished", step=500))
    read, pieces = LocalFiles.read, []
    monkeypatch.setattr(LocalFiles, "read", lambda *arguments: pieces.append(read(*arguments)) or pieces[-1])
    assert "step 500: reward 500.000" in status(writer.folder)
    assert sum(map(len, pieces)) < 10_000

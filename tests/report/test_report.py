import csv
import json
import shlex
import subprocess
import threading
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from tests.formats.reading import WRITTEN
from tests.report.records import report, training_run
from tests.support import recorded
from tests.support.commands import lwb, status_of, write_project
from tests.support.endpoint import scripted_endpoint
from workbench.analysis.browse.catalog import Catalog
from workbench.analysis.browse.export import export
from workbench.analysis.browse.marks import Marks
from workbench.report.evidence import Effort, Evidence
from workbench.report.facts import gather
from workbench.runs.locate import open_run
from workbench.runs.records import Diagnosis, Status
from workbench.supervisor import reporting

LIVE = "EVIL <script>x</script> [a](https://a.example) ![i](https://a.example) <https://a.example> www.a.example $x$"
HOSTILE = [
    f"=1+1 {LIVE}",
    f"` {LIVE} `",
    f"``` \n```\n{LIVE}\n~~~\n# {LIVE}\n````",
    f"a | {LIVE} \\| {LIVE} \\\\| {LIVE}",
    f"a\r\r{LIVE}\x85\u2028\n\n{LIVE}\x1b[2J\ufffe</text>",
]


def assert_inert(text):
    """Parsed as GitHub would, the hostile words stand only in code, and the only images are our charts."""
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    assert not {token.type for token in tokens} & {"html_inline", "html_block", "link_open"}
    assert all(token.attrs["src"].startswith("charts/") for token in tokens if token.type == "image")
    assert {token.type for token in tokens if "EVIL" in token.content} == {"code_inline", "fence"}
    assert "\x1b" not in text


def test_it_states_the_result_the_cost_and_the_hashes(tmp_path):
    writer = training_run(tmp_path)
    writer.event("alert", "Flat.", alert={"name": "no_spread", "message": "No group has any spread."})
    _, data = report(tmp_path)
    assert data == json.loads((tmp_path / "report.json").read_text())
    assert data["splits"]["test"]["components"]["correct"]["difference"] == 0.75
    assert [data["phases"]["train"][key] for key in ("episodes", "sampled_tokens", "trained_tokens")] == [16, 96, 96]
    text = (tmp_path / "REPORT.md").read_text()
    for words in ("`correct`: 0.250 → 1.000, **higher**", "`no_spread`, since cleared", "| `torch` | `2.8` |", "`f00`"):
        assert words in text
    assert "![reward](charts/reward.svg)" in text and "### Task `held/2` got better" in text
    assert "held out" in ElementTree.parse(tmp_path / "charts" / "reward.svg").getroot().itertext()


def hostile(text):
    def each(episode):
        episode.messages[3]["content"] += text
        components = {text: replace(episode.components["correct"], explanation=text)}
        task, version = episode.task_id + text, episode.phase + text
        return replace(episode, task_id=task, id=task, response=text, components=components, reward_version=version)

    return each


@pytest.mark.parametrize("text", HOSTILE)
def test_recorded_text_stays_text_in_a_report(tmp_path, text):
    writer = training_run(tmp_path, each=hostile(text))
    writer.event("alert", text, alert={"name": text, "message": text})
    writer.event("started", text, versions={text: text}, reward_version=text, task_hashes={text: text})
    writer.status(Status(state="failed", step=2, checkpoint=text, diagnosis=Diagnosis(message=text, fix=text)))
    (tmp_path / "run.json").write_text(json.dumps({"name": text, "model": text, "project": "project"}))
    report(tmp_path, expect=1)
    assert_inert((tmp_path / "REPORT.md").read_text())
    chart = ElementTree.parse(tmp_path / "charts" / "component-1.svg").getroot()
    assert {element.tag.partition("}")[2] for element in chart.iter()} == {"svg", "rect", "path", "text"}
    assert "EVIL" in "".join(chart.itertext())


@pytest.mark.parametrize("text", HOSTILE)
def test_recorded_text_stays_text_in_exported_episodes(tmp_path, text):
    run = open_run(str(recorded.run_of(tmp_path / "run", hostile(text)(recorded.episode(correct=-1)))))
    for name in ("episodes.md", "episodes.csv"):
        export([Catalog(run).open(run.batches()[0], 0)], Marks(run), tmp_path / name)
    assert_inert((tmp_path / "episodes.md").read_text())
    with (tmp_path / "episodes.csv").open() as file:
        [row] = csv.DictReader(file)
    assert row.pop("reward") == "-0.9" and "EVIL" in row["response"]
    assert not any(value.startswith(("=", "+", "-", "@")) for value in row.values())


def test_a_link_in_a_run_does_not_lead_the_charts_elsewhere(tmp_path):
    folder = training_run(tmp_path / "run").folder
    (tmp_path / "mine").mkdir()
    (folder / "charts").symlink_to(tmp_path / "mine")
    report(folder)
    assert not list((tmp_path / "mine").iterdir()) and (folder / "charts" / "reward.svg").is_file()


def test_a_large_run_is_sampled_in_whole_steps_and_says_so(tmp_path):
    run = open_run(str(training_run(tmp_path, steps=30).folder))
    facts = gather(Evidence(run, run.status(), Effort(episodes=48, recomputed=16)), permit=lambda *_: False)
    assert [check.status for check in facts.checks] == ["ok"] * 5
    assert (facts.episodes_read, facts.episodes) == (40, 256) and facts.checks[-1].message.startswith("32 scores")
    assert (facts.spent["train"].sampled_tokens, facts.spent["train"].estimated) == (30 * 48, True)


def test_another_trainers_run_is_reported_beside_the_user_and_checked_as_far_as_it_can_be(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checks, data = report(WRITTEN / "swift", expect=1)
    assert [name for name, check in checks.items() if check["status"] != "skipped"] == ["splits"]
    assert data["splits"]["validation"]["tasks"] == 2 and (tmp_path / "report-swift" / "REPORT.md").is_file()


def test_a_run_on_a_host_gives_the_same_results(box, tmp_path):
    folder = training_run(box.home / "run").folder
    assert report("box:run", "--output", tmp_path / "far")[0] == report(folder)[0]
    far, near = (json.loads(lwb("compare", each, "--json").stdout) for each in ("box:run", folder))
    assert far["components"] == near["components"] != {}


def test_a_report_that_cannot_be_written_fails_no_run_and_its_commands_reproduce_the_run(tmp_path):
    folder = tmp_path / "run"

    def spoil(_):
        (folder / "report.json").mkdir(exist_ok=True)
        return "4"

    with scripted_endpoint(spoil) as url:
        done = lwb("eval", write_project(tmp_path / "a project", {}), "--endpoint", url, "--output", folder)
        assert "The report could not be written" in done.stdout and status_of(folder)["state"] == "finished"
        assert "Name another folder with --output" in lwb("report", folder, expect=2).stderr
        copy, command = map(shlex.split, report(folder, "--output", tmp_path / "elsewhere")[1]["reproduce"])
        subprocess.run(copy, check=True)
        lwb(*command[1:], "--output", tmp_path / "again")
    result = json.loads(lwb("compare", folder, tmp_path / "again", "--json").stdout)
    assert (result["tasks"], result["difference"], result["config"]) == (1, 0, [])
    assert [warning.partition(",")[0] for warning in result["warnings"]] == ["With fewer than 5 tasks"]


async def test_a_report_that_hangs_is_given_up(tmp_path, monkeypatch):
    writer, release = training_run(tmp_path), threading.Event()
    monkeypatch.setattr(reporting, "_SECONDS", 0.1)
    monkeypatch.setattr(reporting, "_report", lambda *_: release.wait() and [])
    run = open_run(str(tmp_path))
    await reporting.report(run, writer, Status(state="running"), "finished")
    release.set()
    assert "The report took more than" in run.events()[-1].message

"""A million rows: the preview beside pyarrow reading the whole file, and the wizard beside itself with 30 rows."""

import sys
import time
from statistics import quantiles

import pyarrow
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest

from tests.support.commands import lwb, write_project
from tests.support.model_files import write_model
from tests.support.terminal import Terminal
from workbench.tasks.files import TaskFiles
from workbench.tasks.preview import preview

pytestmark = pytest.mark.benchmark

ROWS = 1_000_000
QUESTION = "A shop has {} cups and sells 7 of them in the morning. How many cups are left in the afternoon?"
PEERS = {"jsonl": pyarrow.json.read_json, "csv": pyarrow.csv.read_csv, "parquet": pyarrow.parquet.read_table}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("million")
    lines = [f'{{"question": "{QUESTION.format(n)}", "answer": "{n - 7}"}}' for n in range(ROWS)]
    (folder / "t.jsonl").write_text("\n".join(lines))
    (folder / "t.json").write_text(f"[{','.join(lines)}]")
    table = pyarrow.json.read_json(folder / "t.jsonl")
    pyarrow.csv.write_csv(table, folder / "t.csv")
    pyarrow.parquet.write_table(table, folder / "t.parquet", row_group_size=ROWS)
    return folder


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
def test_preview_takes_less_than_reading_the_file(folder, suffix):
    first, ours = timed(lambda: preview(TaskFiles(train=f"t.{suffix}"), folder))
    peer = "jsonl" if suffix == "json" else suffix
    _, theirs = timed(lambda: PEERS[peer](folder / f"t.{peer}"))
    _, command = timed(lambda: lwb("tasks", folder / f"t.{suffix}", "--limit", 3))
    print(f"\n{suffix}: preview {ours * 1000:.0f} ms, pyarrow {theirs * 1000:.0f} ms, the command {command:.2f} s")
    assert (len(first.tasks), first.more) == (20, True)
    assert ours < theirs


def in_the_wizard(project, tasks, model, busy):
    """Seconds from Enter to the first task, and from each of 100 keys to its effect once `busy` is drawn."""
    write_project(project, {"model": str(model), "tasks": {"train": str(tasks), "test_size": 0.1}})
    with Terminal(sys.executable, "-m", "workbench", "init", str(project), columns=80, rows=24) as wizard:
        wizard.until("Edit this config")
        first = wizard.press("\r").until("A shop has")
        wizard.until(busy)
        keys = [wizard.press(key).until(help) for key, help in [("j", "chat messages"), ("k", "to learn from")] * 50]
        # Widening the pane draws its title again.
        wizard.press("z").until(busy)
    return first, quantiles(keys, n=20)[-1], max(keys)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_the_wizard_answers_keys_while_it_reads_a_million_rows(folder, tmp_path, suffix):
    model, few = write_model(tmp_path / "model"), tmp_path / "few.csv"
    few.write_text("question,answer\n" + "".join(f"{QUESTION.format(n)},{n - 7}\n" for n in range(30)))
    peer = in_the_wizard(tmp_path / "few", few, model, "27 train")
    ours = in_the_wizard(tmp_path / "million", folder / f"t.{suffix}", model, "reading")
    for name, (first, usual, longest) in {"30 rows, read": peer, f"a million, {suffix}, being read": ours}.items():
        print(f"\n{name}: first task {first:.2f} s; a key {usual * 1000:.0f} ms at p95, {longest * 1000:.0f} at most")
    assert ours[0] < 10 * peer[0] and ours[1] < 3 * peer[1]

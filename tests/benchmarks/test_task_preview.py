"""A million rows: the preview beside pyarrow reading the whole file, and how long a survey holds up a thread."""

import threading
import time

import pyarrow
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest

from tests.support.commands import lwb
from workbench.tasks.files import TaskFiles
from workbench.tasks.preview import preview
from workbench.tasks.survey import survey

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


def test_survey_lets_other_threads_run(folder):
    results, waits = [], []
    worker = threading.Thread(target=lambda: results.append(survey(TaskFiles(train="t.csv", test_size=0.01), folder)))
    worker.start()
    while worker.is_alive():
        waits.append(timed(lambda: time.sleep(0.001))[1])
    waits.sort()
    usual, longest = waits[len(waits) * 99 // 100] * 1000, waits[-1] * 1000
    print(f"\nsurvey {sum(waits):.0f} s; a thread waits {usual:.0f} ms at the 99th percentile, {longest:.0f} at most")
    assert results[0].splits["test"].tasks == ROWS // 100
    assert waits[-1] < sum(waits) / 20

"""Hostile text and damaged folders."""

import re
import sys

import pytest
from rich.cells import cell_len

from tests.support import recorded
from tests.support.terminal import Terminal
from workbench.runs.records import Alert, ComponentScore, Diagnosis, LiveEpisode, Status

HOSTILE = "[/bold][@click=app.quit]x[/] \x1b[31m\x1b]52;c;aGk=\x07\x9b2J\x00\ud800\u202eשלום 漢字 👩‍💻🎉\r\tend"
NAME = HOSTILE.replace("\ud800", "")
SHOWN = "[/bold]"
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]")


@pytest.fixture
def hostile(tmp_path):
    writer = recorded.start(tmp_path / "run", HOSTILE, config="model: \x1b]52;c;aGk=\x07[/bold]")
    writer.add_vocabulary({10: (NAME, False)})
    for phase, step in (("before", 0), ("after", 1), ("train", 1)):
        group = [recorded.episode(phase, step, HOSTILE, sample, float(sample)) for sample in (0, 1)]
        for each in group:
            each.components = {NAME: ComponentScore(score=1, weight=1, explanation=HOSTILE, error=HOSTILE)}
            each.output = each.response = each.reference = each.error = HOSTILE
            each.workspace = "workspaces/w"
            each.messages[0]["role"] = HOSTILE
            each.messages[4]["tool_calls"] = [{"function": {"name": HOSTILE, "arguments": HOSTILE}}, HOSTILE, None]
            for message in each.messages:
                message["content"] = HOSTILE * 3 + each.id
        recorded.add_batch(writer, [group])
    raw = HOSTILE.encode(errors="surrogatepass")
    (writer.folder / "logs/trainer.log").write_bytes(raw.replace(b"\r", b""))
    (writer.folder / "workspaces/w").mkdir(parents=True)
    (writer.folder / "workspaces/w/\x1b[31m[bold]\udcff").write_bytes(raw.replace(b"\0", b""))
    writer.event("notice", HOSTILE)
    live = [LiveEpisode(id="e", task_id=HOSTILE, activity="model", turns=1, seconds=1, last_text=HOSTILE)]
    trouble = {"alerts": [Alert(name="a", message=HOSTILE)], "diagnosis": Diagnosis(message=HOSTILE)}
    writer.status(Status(state="running", activity=HOSTILE, live=live, **trouble))
    return writer.folder


@pytest.mark.parametrize("size", [(80, 24), (161, 50)])
async def test_hostile_text_stays_text_on_every_screen(opened, hostile, size):
    async with opened(hostile.parent, size) as user:
        keys = "x enter tab j j tab tab tab enter z right t l t d d w w v v f a enter slash escape Z"
        for key in keys.split():
            await user.press(key)
            await user.sees(SHOWN)
            assert not CONTROLS.search(user.screen), key
            assert {cell_len(row.text) for row in user.rows} == {size[0]}, key
            assert not any(part.style and "@click" in part.style.meta for row in user.rows for part in row), key
        await user.press("right")
        await user.sees("[@click=app.quit]x[/] ␛[31m␛]52;c;aGk=␇", "␀", "漢字", "🎉")


def test_a_real_terminal_receives_none_of_it(hostile):
    received = b""
    with Terminal(sys.executable, "-m", "workbench", "open", str(hostile)) as terminal:
        terminal.until("Before and after")
        for key, drawn in (("\r", "episode 1"), ("t", "sequence 1"), ("d", "this episode"), ("w", "bytes")):
            received += terminal.output
            terminal.press(key).until(drawn)
        received += terminal.output
    assert "␛]52".encode() in received
    for sequence in ("\x1b]52", "\x1b[31m", "=\x07", "\x00", "\x9b", "\u202e"):
        assert sequence.encode() not in received


def torn(lines):
    return [*lines[:-1], lines[-1][:50]]


def damaged_line(lines):
    return [*lines[:2], b"\xff{oops\n", *lines[3:]]


def bare_nan(lines):
    return [*lines[:2], lines[2].replace(b'"reward":0.1', b'"reward":NaN '), *lines[3:]]


@pytest.mark.parametrize(("damage", "skipped"), [(torn, 1), (damaged_line, 1), (bare_nan, 1), (lambda x: x[:5], 3)])
async def test_a_damaged_read_only_run_opens_and_counts_what_it_skipped(inspecting, tmp_path, damage, skipped):
    writer = recorded.start(tmp_path / "run")
    recorded.add_step(writer, 1)
    file = writer.folder / "episodes/train-000001-a1.jsonl"
    file.write_bytes(b"".join(damage(file.read_bytes().splitlines(keepends=True))))
    for path in [writer.folder, *writer.folder.rglob("*")]:
        path.chmod(0o555)
    async with inspecting(writer.folder) as user:
        await user.sees(f"{skipped} damaged skipped")
        await user.answer("slash", '"times 7"')
        await user.sees(f"{8 - skipped} matches")


async def test_a_file_that_shrinks_while_it_is_shown(inspecting, tmp_path):
    writer = recorded.start(tmp_path / "run")
    recorded.add_step(writer, 1)
    file = writer.folder / "episodes/train-000001-a1.jsonl"
    async with inspecting(writer.folder) as user:
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:2]))
        await user.press("G")
        await user.sees("6 damaged skipped", "group 1/1", "episode 2 of 2")


async def test_a_line_overwritten_in_place_is_counted_when_it_is_reached(inspecting, tmp_path):
    writer = recorded.start(tmp_path / "run")
    recorded.add_step(writer, 1)
    file = writer.folder / "episodes/train-000001-a1.jsonl"
    file.write_bytes(file.read_bytes().replace(b'{"id":"train-1-sum/0-1"', b"\0" * 23))
    async with inspecting(writer.folder) as user:
        await user.press("n")
        await user.sees("1 damaged skipped", "byte")
        await user.press("n")
        await user.sees("episode 3 of 4")


@pytest.mark.parametrize("size", [(20, 6), (40, 12)])
async def test_a_tiny_terminal_loses_nothing_once_it_is_larger(opened, tmp_path, size):
    async with opened(recorded.finished_run(tmp_path / "run"), size) as user:
        await user.press("left", "enter", "right", *"tldwvv", "question_mark", "escape")
        await user.pilot.resize_terminal(80, 24)
        await user.sees("step 3 › sum/0", "It is 42.")

"""What the tabs under the curve hold."""

import time

from widgets.chart import sparkline
from widgets.lines import Line, duration, fit, number
from widgets.prose import prose
from widgets.rows import Table
from widgets.sheet import Paragraph, Sheet
from widgets.text import one_line
from workbench.runs.records import Batch, Event, LiveEpisode
from workbench.runs.run import Run
from workbench.tui.monitor.snapshot import Snapshot

_LOG_TAIL = 128_000


def live_episodes(snapshot: Snapshot) -> Table[LiveEpisode]:
    def draw(episode: LiveEpisode, width: int) -> Line:
        figures = f" {episode.activity:<8}{episode.turns:>5} {duration(episode.seconds):>7}  "
        return [fit(episode.task_id, 16), figures, (fit(one_line(episode.last_text[:500]), width - 40), "dim")]

    return Table(snapshot.status.live, draw, lambda _: [f"{'task':<17}{'in':<8}turns    time  last said"])


def metrics(snapshot: Snapshot, batch: Batch | None, label: str) -> Table[str]:
    def draw(name: str, width: int) -> Line:
        values = [value for _, value in snapshot.curves.get(name) or snapshot.evaluations[name]]
        every = values + [value for _, value in snapshot.evaluations.get(name, [])]
        figures = [batch.metrics.get(name) if batch else None, min(every), max(every)]
        return [
            fit(name, 24),
            "".join(f"{number(value, places=3):>10}" for value in figures),
            ("  " + sparkline(values, width - 57), "cyan"),
        ]

    return Table(snapshot.metrics, draw, lambda _: [f"{'metric':<16}{label:>18}{'lowest':>10}{'highest':>10}"])


def _at_end(sheet: Sheet) -> Sheet:
    sheet.following = True
    return sheet


def events(records: list[Event]) -> Sheet:
    lines: list[Line] = [
        [(time.strftime("%b %d %H:%M:%S  ", time.localtime(each.time)), "dim"), each.message] for each in records
    ]
    return _at_end(Sheet([Paragraph(line) for line in lines or [["Nothing has been recorded."]]]))


def log(run: Run, name: str, size: int) -> Sheet:
    start = max(0, size - _LOG_TAIL)
    lines = run.files.read(name, start, _LOG_TAIL).decode(errors="replace").rstrip().split("\n")
    # A progress bar redraws its line after a carriage return; a terminal would show only the last state.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    earlier = [Paragraph([(f"The start of this log is in {run.files.location}/{name}", "dim")])] if start else []
    return _at_end(Sheet([*earlier, *prose(text or "This log is empty.", language="text")]))


def config(run: Run, lacks: list[str]) -> Sheet:
    text = run.config_text().rstrip() or "# This run does not record its config."
    return Sheet([*(Paragraph([(f"· {lack}", "yellow")]) for lack in lacks), *prose(text, language="yaml")])

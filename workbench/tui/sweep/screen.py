from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePath
from statistics import fmean

from rich.cells import cell_len
from textual.app import ComposeResult

from widgets.label import Bar, Notice
from widgets.lines import Line, count, fit, number
from widgets.rows import Rows, Table
from workbench.analysis.browse.catalog import Catalog
from workbench.analysis.experiment_rows import SEED, SettingResult
from workbench.analysis.experiments import (
    ExperimentTable,
    experiment_table,
    mean_text,
    table_caption,
)
from workbench.runs.records import ACTIVE_STATES
from workbench.runs.run import Run
from workbench.tui.actions import bindings
from workbench.tui.navigation import screen
from workbench.tui.page import Page

_MEAN = 15


class SettingsTable(Page):
    SCOPE = "table"
    BINDINGS = bindings(SCOPE)
    DEFAULT_CSS = "SettingsTable > Notice { padding: 0 1; max-height: 12; }"
    POLL_SECONDS = 10.0
    HELP_TEXT = (
        "Runs that differ only in their seed share a row. A run counts once it has finished.\n\n"
        "The winner, marked *, must be clearly above every other row on the validation tasks. The test tasks take no "
        "part in that choice, so the winner's score on them is a fair one."
    )

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__()
        self._runs, self.shown_location = runs, runs[0].files.location
        self._table: ExperimentTable | None = None
        self._heading, self._rows, self._details = Bar(id="heading"), Rows(classes="pane"), Notice()

    def body(self) -> ComposeResult:
        self._rows.border_title = "Settings"
        self._rows.show(None, empty=f"Reading {count(len(self._runs), 'run')}…")
        yield from (self._heading, self._rows, self._details)

    def poll(self) -> None:
        self._heading.show([(" Table of settings  ", "bold"), count(len(self._runs), "run")])
        results = [each for row in self._table.rows for each in row.runs] if self._table else []
        if not results or any(each.status.state in ACTIVE_STATES for each in results):
            self.fetch("poll", lambda: experiment_table(self._runs), self._show)

    def _show(self, table: ExperimentTable) -> None:
        self._table = table

        def widths(width: int) -> list[int]:
            wanted = [
                max(cell_len(name), *(cell_len(row.settings[key]) for row in table.rows))
                for key, name in table.keys.items()
            ]
            room = width - 9 - (_MEAN + 1) * len(table.tasks)
            while sum(wanted) + 2 * len(wanted) > room and max(wanted, default=0) > 4:
                wanted[wanted.index(max(wanted))] -= 1
            return wanted[: max(1, room // 6)]

        def cells(settings: Sequence[str], width: int) -> str:
            return "".join(f"{fit(cell, each)}  " for cell, each in zip(settings, widths(width), strict=False))

        def header(width: int) -> Line:
            return [
                "  ",
                cells(list(table.keys.values()), width),
                "seeds  ",
                *(f"{each:<{_MEAN}} " for each in table.tasks),
            ]

        def line(row: SettingResult, width: int) -> Line:
            style = "bold green" if row is table.winner else ""
            means = "".join(f"{mean_text(row.means.get(split)):<{_MEAN}} " for split in table.tasks)
            figures = f"{cells(list(row.settings.values()), width)}{row.seeds:>5}  {means}"
            return [(f"{'*' if style else ' '} {figures}", style), (row.unfinished, "yellow")]

        self._rows.show(Table(table.rows, line, header))
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        if (table := self._table) is None:
            return
        row, split = table.rows[self._rows.cursor], next(iter(table.tasks), "")
        seeds = (
            (number(fmean(each.scores[split].values()), places=3) if split in each.scores else each.status.state)
            + f" (seed {each.settings.get(SEED, '?')})"
            for each in row.runs
        )
        lines: list[Line] = [[(table.verdict, "bold")], [f"{table.label(row)}: {', '.join(seeds)}."]]
        self._details.show(
            [*lines, *([(f"! {each}", "yellow")] for each in table.warnings), [(table_caption(table), "dim")]]
        )
        self.show_keys()

    def can(self, action: str) -> bool:
        return self._table is not None or action not in ("curves", "share")

    def on_rows_chosen(self) -> None:
        self.action_curves()

    def action_curves(self) -> None:
        if self._table:
            runs = [each.run for each in self._table.rows[self._rows.cursor].runs]
            self.app.push_screen(screen("compare", list(map(Catalog, runs))))

    def action_share(self) -> None:
        table, name = self._table, PurePath(self._runs[0].files.location).parent.name or "runs"

        def write(file: str) -> Path:
            from workbench.report.writing import write_table_page

            assert table
            return write_table_page(table, name, Path(file))

        def answered(file: str) -> None:
            self.fetch("share", partial(write, file), lambda path: self.say(f"Wrote {path}."))

        self.ask("Write the table to", answered, f"{name}.html", selected=True)

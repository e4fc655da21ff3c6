"""The table of many runs, as plain lines and as CSV."""

import json
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from widgets.lines import fit
from widgets.text import one_line
from workbench.analysis.browse.inert import csv_line
from workbench.analysis.experiments import ExperimentTable, table_caption, table_cells

_MAX_CELL = 60


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The last column is never cut."""
    widths = [min(_MAX_CELL, max(cell_len(one_line(cell)) for cell in column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        yield "  ".join(
            [*(fit(cell, width) for cell, width in zip(cells, widths, strict=False) if width), one_line(last)]
        ).rstrip()


def table_lines(table: ExperimentTable) -> Iterator[str]:
    yield from aligned(table_cells(table))
    yield from map(
        one_line, ["", table.verdict, table_caption(table), *(f"Warning: {each}" for each in table.warnings)]
    )


def csv_lines(table: ExperimentTable) -> Iterator[str]:
    """A row for each run, so that a spreadsheet can make its own means."""
    splits = list(table.tasks)
    yield csv_line(["run", *table.keys, "seed", "state", *(f"{split}_{table.metric}" for split in splits)])
    for run in table.as_json()["runs"]:
        settings = map(_plain, run["settings"].values())
        yield csv_line([run["location"], *settings, run["seed"], run["state"], *(run[split] for split in splits)])


def _plain(setting: str) -> str | float:
    """A negative number must stay a number, where text would get an apostrophe."""
    try:
        return value if isinstance(value := json.loads(setting), int | float) else setting
    except ValueError:
        return setting

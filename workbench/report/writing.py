"""Puts a report's files in a folder."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rewards.files import replace_file
from workbench.analysis.curves import joined_curves, parent_curves
from workbench.base.errors import InputError, explaining_os_errors
from workbench.report.charts import charts
from workbench.report.evidence import QUICK, Evidence
from workbench.report.facts import ReportFacts, gather
from workbench.report.markdown import markdown
from workbench.runs import layout
from workbench.runs.jsonl import encode_line
from workbench.runs.run import Run

if TYPE_CHECKING:
    from workbench.analysis.experiments import ExperimentTable
    from workbench.report.page import Chosen


def write(facts: ReportFacts, folder: Path) -> Path:
    """Replaces an earlier report, and returns the path of REPORT.md."""
    drawn = charts(joined_curves(parent_curves(facts.run), facts.curves))
    text = markdown(facts, list(drawn))
    folder.mkdir(parents=True, exist_ok=True)
    if drawn:
        # In somebody else's run, a link could lead anywhere.
        if (folder / layout.CHARTS).is_symlink():
            (folder / layout.CHARTS).unlink()
        (folder / layout.CHARTS).mkdir(exist_ok=True)
    for name, svg in drawn.items():
        replace_file(folder / layout.CHARTS / f"{name}.svg", svg.encode())
    replace_file(folder / layout.REPORT_DATA, encode_line(facts.as_json()))
    replace_file(folder / layout.REPORT, text.encode())
    return folder / layout.REPORT


def check_page_name(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm") and page.expanduser().exists():
        raise InputError(f"{page}: that exists, and is not a page. Give a name that ends in .html.")


def _save_page(text: str, page: Path) -> Path:
    with explaining_os_errors(f"{page}: cannot be written", "Name another file."):
        page.expanduser().write_text(text, encoding="utf-8")
    return page.expanduser().absolute()


def write_page(facts: ReportFacts, page: Path, chosen: "list[Chosen] | None" = None) -> Path:
    from workbench.report.page import html_page

    return _save_page(html_page(facts, chosen), page)


def write_table_page(table: "ExperimentTable", name: str, page: Path) -> Path:
    from workbench.report.table_page import table_page

    check_page_name(page)
    return _save_page(table_page(table, name), page)


def write_quick_page(run: Run, page: Path) -> Path:
    """It checks a sample of a large run, and runs no reward code."""
    check_page_name(page)
    return write_page(gather(Evidence(run, run.status(), replace(QUICK, recomputed=0)), lambda *_: False), page)

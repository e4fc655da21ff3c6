"""The table of many runs, such as a sweep's, as one HTML page."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from markupsafe import Markup

from widgets.lines import count
from workbench.analysis.curves import Points, curves_of
from workbench.analysis.experiment_rows import SettingResult
from workbench.analysis.experiments import ExperimentTable, table_caption, table_cells
from workbench.report.charts import charts
from workbench.report.rendering import render

_MAX_CHARTS = 24


def _mean_reward(row: SettingResult) -> dict[str, Points]:
    """By phase."""
    values: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in row.runs:
        for phase, points in curves_of(result.run).get("reward", {}).items():
            for step, value in points:
                values[phase][step].append(value)
    return {phase: sorted((step, fmean(each)) for step, each in steps.items()) for phase, steps in values.items()}


def _charts(table: ExperimentTable) -> Iterator[tuple[str, Markup]]:
    for row in table.rows[:_MAX_CHARTS]:
        # `charts` escapes the only text that is not its own.
        yield from ((table.label(row), Markup(svg)) for svg in charts({"reward": _mean_reward(row)}).values())


def table_page(table: ExperimentTable, name: str) -> str:
    runs = [result.run for row in table.rows for result in row.runs]
    models = dict.fromkeys(filter(None, (run.info.model for run in runs)))
    return render(
        "table_page.html",
        name=name,
        subtitle=" · ".join([*models, count(len(runs), "run")]),
        table=table,
        cells=table_cells(table),
        caption=table_caption(table),
        charts=list(_charts(table)),
        max_charts=_MAX_CHARTS,
    )

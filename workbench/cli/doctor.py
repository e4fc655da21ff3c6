"""`lwb doctor`."""

import contextlib
import dataclasses
import json
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from widgets.text import one_line, printable
from workbench.cli.eval import _endpoint
from workbench.cli.following import plain_option
from workbench.cli.run import settings_option
from workbench.config.loading import FILE_NAME, load_project
from workbench.config.project import Project
from workbench.errors import InputError, WorkbenchError
from workbench.health.baseline import TASKS, take_baseline
from workbench.health.checks import CHECKS
from workbench.health.doctor import check_machine, run_checks
from workbench.health.result import Finding, Result, ok, warn, worst
from workbench.runs.records import Status

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "bold red"}
_NAME_WIDTH, _LONGER_NAME_WIDTH = 13, 19


class _Display:
    """Results go to standard output as they come, unless that is kept for JSON. Progress goes to standard error."""

    def __init__(self, name_width: int, *, as_json: bool, plain: bool) -> None:
        self._name_width = name_width
        self.results: list[Result] = []
        self._as_json = as_json
        self._console = Console(stderr=as_json, highlight=False)
        self._plain = plain or not self._console.is_terminal
        self._spinner = self._console.status("")
        self._activity = ""

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with contextlib.nullcontext() if self._plain else self._spinner:
            yield

    def checking(self, name: str) -> None:
        self._spinner.update(Text(f"Checking {name}"))

    def running(self, title: str, status: Status) -> None:
        activity = f"{title}: {one_line(status.activity or status.state)}"
        count = f" {status.episodes_done}/{status.episodes_total}" if status.activity == "rollout" else ""
        self._spinner.update(Text(activity + count))
        if self._plain and activity != self._activity:
            click.echo(f"... {activity}", err=True)
        self._activity = activity

    def add(self, result: Result) -> None:
        self.results.append(result)
        if self._as_json:
            return
        message, fix = printable(result.message), printable(result.fix)
        if self._plain:
            click.echo(f"{result.status:<4}  {result.name:<{self._name_width}}  {message}")
            if fix:
                click.echo(f"      fix: {fix}")
            return
        row = Table.grid(padding=(0, 2))
        row.add_column(width=4)
        row.add_column(min_width=self._name_width, no_wrap=True)
        row.add_column(overflow="fold")
        row.add_row(Text(result.status, _COLOURS[result.status]), Text(result.name, "bold"), Text(message))
        self._console.print(row)
        if fix:
            # The terminal wraps it, so that a command in it can be copied whole.
            self._console.print(Text(f"      fix: {fix}", "cyan"), soft_wrap=True)

    def sum_up(self) -> None:
        if self._as_json:
            click.echo(json.dumps({"checks": [dataclasses.asdict(result) for result in self.results]}))
            return
        counts = Counter(result.status for result in self.results)
        click.echo(f"\n{counts['ok']} ok, {counts['warn']} to look at, {counts['fail']} failed.")

    def finish(self) -> NoReturn:
        self.sum_up()
        sys.exit(int(worst(self.results) == "fail"))


def _baseline(project: Project, endpoint: str | None, tasks: int, display: _Display) -> None:
    try:
        baseline = take_baseline(project, endpoint, lambda status: display.running("baseline", status), tasks)
    except WorkbenchError as error:
        display.add(Finding.of_error(error).named("baseline"))
        return
    for result in baseline.results:
        display.add(result)
    display.add(ok(f"See its episodes with: lwb open {shlex.quote(str(baseline.folder))}").named("baseline"))


def _smoke(project: Project, display: _Display) -> None:
    from workbench.health.smoke import smoke_test
    from workbench.health.smoke_report import write_report

    folder = None
    if worst(display.results) == "fail":
        display.add(warn("Not run, because a check failed.", "").named("smoke"))
    else:
        folder = smoke_test(project, display.add, lambda status: display.running("smoke test", status))
    report = write_report(project, display.results, folder)
    display.add(ok(f"To report a bug, read and attach {report}").named("report"))


@click.command("doctor")
@click.argument("config", type=click.Path(path_type=Path), required=False)
@click.option("--baseline", is_flag=True, help="Also sample the untrained model, to see whether it can learn.")
@click.option("--endpoint", metavar="URL", help="Take the baseline from this OpenAI-compatible server.")
@click.option("--limit", type=click.IntRange(min=1), default=TASKS, metavar="N", help="Tasks in the baseline.")
@click.option("--smoke", is_flag=True, help="Also train two steps, save, resume, and write a report.")
@click.option(
    "--only",
    multiple=True,
    type=click.Choice([check.name for check in CHECKS], case_sensitive=False),
    metavar="NAME",
    help="Make just this check. It may be repeated.",
)
@settings_option
@plain_option
@click.option("--json", "as_json", is_flag=True, help="Print the checks as JSON.")
def command(
    config: Path | None,
    baseline: bool,
    endpoint: str | None,
    limit: int,
    smoke: bool,
    only: list[str],
    settings: list[str],
    plain: bool,
    as_json: bool,
) -> None:
    """Check that CONFIG will start and can learn. Exits with 1 if a check fails.

    Default: the workbench.yaml here. Without one, only the machine is checked.
    """
    url = endpoint and _endpoint(endpoint)
    display = _Display(_LONGER_NAME_WIDTH if baseline or url or smoke else _NAME_WIDTH, as_json=as_json, plain=plain)
    if not (config or baseline or url or smoke or only or settings or Path(FILE_NAME).exists()):
        for result in check_machine(Path.cwd()):
            display.add(result)
        display.finish()
    try:
        project = load_project(config or Path(), settings)
    except InputError as error:
        if as_json:
            display.results = [Finding.of_error(InputError(line)).named("config") for line in str(error).splitlines()]
            display.sum_up()
        raise
    with display.working():
        run_checks(project, display.add, on_start=display.checking, only=only or None)
        if baseline or url:
            _baseline(project, url, limit, display)
        if smoke:
            _smoke(project, display)
    display.finish()

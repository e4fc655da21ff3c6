"""`lwb report`."""

import json
import re
import sys
from pathlib import Path, PurePath

import click

from widgets.text import one_line, printable
from workbench.analysis.experiments import experiment_table
from workbench.base.errors import explaining_os_errors
from workbench.lab import consent
from workbench.lab.draft import RewardDraft
from workbench.report.evidence import EVERYTHING, QUICK, Evidence
from workbench.report.facts import gather
from workbench.report.page import matching
from workbench.report.writing import check_page_name, write, write_page, write_table_page
from workbench.runs.folder import RunFolder
from workbench.runs.locate import open_run, runs_named
from workbench.runs.run import Run


def _folder(run: Run) -> Path:
    """Another trainer's folder, or one on another machine, is only read."""
    if isinstance(run, RunFolder) and not run.files.link:
        return Path(run.files.location)
    return Path("report-" + re.sub(r"[^\w.-]", "-", run.info.name)[:100])


def _write_table(folder: str, locations: list[str], page: Path, as_json: bool) -> None:
    table = experiment_table(map(open_run, locations))
    path = write_table_page(table, PurePath(locations[0]).parent.name or PurePath(folder).name, page)
    click.echo(json.dumps(table.as_json()) if as_json else f"Wrote {path}.")


@click.command("report")
@click.argument("location", metavar="RUN", type=click.Path(readable=False))
@click.option("--output", type=click.Path(path_type=Path), metavar="DIR", help="Default: the run's own folder.")
@click.option(
    "--html", "page", type=click.Path(path_type=Path), metavar="FILE", help="Write one page to share instead."
)
@click.option("--episodes", "where", metavar="FILTER", help="With --html: show these. Default: bookmarks and examples.")
@click.option("--quick", is_flag=True, help="Check only a sample of a large run, as is done when a run ends.")
@click.option("--yes", is_flag=True, help="Run the reward code that came with the run without asking.")
@click.option("--json", "as_json", is_flag=True, help="Print report.json.")
def command(
    location: str,
    output: Path | None,
    quick: bool,
    yes: bool,
    as_json: bool,
    page: Path | None = None,
    where: str | None = None,
) -> None:
    """Read RUN's record back, check it, and write REPORT.md with charts and JSON. Exits with 1 if a check fails.

    With --html, RUN may be a folder of runs, such as a sweep's. The page then has their table and their curves.
    """
    if (page and output) or (where is not None and not page):
        raise click.UsageError("--episodes only works with --html, and --output does not.")
    if page and len(inside := runs_named(location)) > 1:
        if where is not None:
            raise click.UsageError("--episodes needs one run, and this is a folder of several.")
        _write_table(location, inside, page, as_json)
        return
    run = open_run(location)
    if page:
        check_page_name(page)
    chosen = None if where is None else matching(run, where)
    folder, answers = (output or _folder(run)).expanduser(), {}

    def permit(draft: RewardDraft, risks: list[str]) -> bool:
        if yes or consent.is_trusted(run, draft):
            return True
        question = printable(f"\nThis reward came with the run, and {'; '.join(risks)}. Allow that?")
        if question not in answers:
            answers[question] = sys.stdin.isatty() and sys.stderr.isatty() and click.confirm(question, err=True)
        if answers[question]:
            consent.trust(run, draft)
        return answers[question]

    evidence = Evidence(run, run.status(), QUICK if quick else EVERYTHING)
    work, hidden = evidence.episodes * (1 + evidence.ours), quick or not sys.stderr.isatty()
    with click.progressbar(length=work, label="Checking", file=sys.stderr, hidden=hidden) as bar:
        facts = gather(evidence, permit, bar.update)
    if page:
        path = write_page(facts, page, chosen)
    else:
        with explaining_os_errors(f"{folder}: cannot be written", "Name another folder with --output."):
            path = write(facts, folder)
    if as_json:
        click.echo(json.dumps(facts.as_json()))
    else:
        for check in facts.checks:
            click.echo(f"{check.status:<8}{check.name}: {check.message}")
            click.echo("".join(f"{'':10}{one_line(detail)}\n" for detail in check.details), nl=False)
        click.echo(f"Wrote {path}.")
    if facts.failed:
        sys.exit(1)

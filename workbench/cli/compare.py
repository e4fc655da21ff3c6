"""`lwb compare`."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from widgets.lines import count, fit, number
from widgets.text import printable
from workbench.analysis.browse.catalog import Catalog
from workbench.analysis.browse.diff import as_patch
from workbench.analysis.browse.inert import csv_line
from workbench.analysis.contrast import Contrast, as_json
from workbench.analysis.curves import curves_of
from workbench.analysis.evaluating import missing_start
from workbench.analysis.experiments import experiment_table
from workbench.analysis.settings import Changed, differences, settings_of
from workbench.analysis.sides import best_pair, default_pair, named, outcomes_first, sides_of, starts_first
from workbench.base.errors import InputError, explaining_os_errors
from workbench.cli.experiment_table import csv_lines, table_lines
from workbench.runs.locate import open_run, runs_named
from workbench.runs.sources import SourceRun, of_source

_LISTED = 10


def _contrast(catalogs: list[Catalog], which_a: str | None, which_b: str | None) -> Contrast | None:
    left, right, alone = sides_of(catalogs[0]), sides_of(catalogs[-1]), len(catalogs) == 1
    if which_a is None and which_b is None:
        pair = default_pair(left, None if alone else right)
    else:
        unnamed = [side for side in starts_first(left) if side.is_start] if alone else outcomes_first(left)
        pair = best_pair(
            unnamed if which_a is None else [named(left, which_a)],
            outcomes_first(right) if which_b is None else [named(right, which_b)],
        )
    return Contrast(*pair) if pair else None


def _why_none(catalogs: list[Catalog], contrast: Contrast | None, which_b: str | None) -> str:
    if contrast:
        return "\n".join(missing_start(side)) if (side := contrast.without_start) else contrast.warnings[0]
    if len(catalogs) == 1 and which_b is not None:
        sides = sides_of(catalogs[0])
        if not any(each.is_start for each in sides):
            return "\n".join(missing_start(named(sides, which_b)))
    if bare := next((each for each in catalogs if not sides_of(each)), None):
        location = bare.run.files.location
        return f"{location}: no held-out episodes are recorded, so nothing can be paired. Use `lwb eval`."
    return f"{catalogs[0].run.files.location}: that is one evaluation, and a comparison needs two. Name a second run."


def _result(contrast: Contrast) -> Iterator[str]:
    for letter, side in (("A", contrast.a), ("B", contrast.b)):
        yield f"{letter}  {side.label}  ({side.catalog.run.files.location})"
    yield from contrast.models
    if contrast.rows:
        width = min(30, max(len(name) for name, _ in contrast.rows))
        yield from ("", f"Paired on {count(len(contrast.tasks), 'task')}:")
        yield f"  {'':{width}} {'A':>7} {'B':>7} {'B - A':>7}  95% interval"
        for name, result in contrast.rows:
            means = " ".join(f"{number(mean, places=3):>7}" for mean in (result.before, result.after))
            figures = (result.difference, *(result.interval or ()))
            change, *ends = (number(each, signed=True, places=3) for each in figures)
            fewer = f", on {count(result.tasks, 'task')}" * (result.tasks != len(contrast.tasks))
            yield f"  {fit(name, width)} {means} {change:>7}  {' to '.join(ends) or 'none':<17} {result.verdict}{fewer}"
        yield from ("", f"{contrast.flip_counts}." + " --task ID shows one on both sides." * bool(contrast.flips))
        yield from (f"  {number(flip.a)} -> {number(flip.b)}  {flip.task_id}" for flip in contrast.flips[:_LISTED])
        yield from [f"  and {len(contrast.flips) - _LISTED:,} more"] * (len(contrast.flips) > _LISTED)
    yield from [""] * bool(contrast.warnings)
    yield from (f"Warning: {warning}" for warning in contrast.warnings if contrast.tasks)


def _config(changes: list[Changed]) -> Iterator[str]:
    yield from ["", "The configs differ:"] * bool(changes)
    yield from (f"  {key}: {(a or 'unset')[:80]} -> {(b or 'unset')[:80]}" for key, a, b in changes)


def _task_lines(contrast: Contrast) -> Iterator[str]:
    yield csv_line(["task_id", "reward_a", "reward_b", "difference", "response_a", "response_b"])
    for task in contrast.tasks:
        a, b = contrast.a.rewards[task], contrast.b.rewards[task]
        yield csv_line([task, a, b, b - a, *(each.episode.response for each in contrast.episodes(task))])


def _write_csv(lines: list[str], path: Path) -> None:
    unwritten = explaining_os_errors(f"{path}: cannot be written", "Choose another name.")
    with unwritten, path.open("x", encoding="utf-8") as file:
        file.writelines(lines)


@click.command("compare")
@click.argument("a", type=click.Path(readable=False))
@click.argument("b", required=False, type=click.Path(readable=False))
@click.argument("more", nargs=-1, type=click.Path(readable=False))
@click.option("--table", "as_table", is_flag=True, help="Show the table of settings, even for only two runs.")
@click.option("--metric", metavar="NAME", help="For the table: reward, solved or a component.")
@click.option("--a", "which_a", metavar="WHICH", help="A's evaluation: before, after, eval, or a validation's step.")
@click.option("--b", "which_b", metavar="WHICH", help="B's evaluation.")
@click.option("--source", metavar="NAME", help="Use only this source of a mixture.")
@click.option("--task", metavar="ID", help="Show where this task's transcripts differ.")
@click.option(
    "--csv",
    "table",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write a row for each task, or with the table for each run.",
)
@click.option(
    "--json", "wants_json", is_flag=True, help="Print JSON, with every task whose result changed and the curves."
)
def command(
    a: str,
    b: str | None,
    which_a: str | None,
    which_b: str | None,
    task: str | None,
    table: Path | None,
    wants_json: bool,
    source: str | None = None,
    more: tuple[str, ...] = (),
    as_table: bool = False,
    metric: str | None = None,
) -> None:
    """Compare runs A and B on the held-out tasks that both have. With one run: before against after.

    More runs, or a folder of runs such as a sweep's, give one table of the settings that differ, with means over seeds.
    """
    named = [each for each in (a, b, *more) if each is not None]
    locations = list(dict.fromkeys(found for each in named for found in runs_named(each)))
    if more or as_table or metric or len(locations) > len(named):
        if (which_a, which_b, task) != (None, None, None):
            raise click.UsageError("--a, --b and --task do not work with the table. Name one run's folder, or two.")
        results = experiment_table((of_source(open_run(each), source) for each in locations), metric)
        click.echo(json.dumps(results.as_json()) if wants_json else "\n".join(table_lines(results)))
        if table:
            _write_csv(list(csv_lines(results)), table)
        return
    if task is not None and wants_json:
        raise click.UsageError("--task prints a patch, which is not JSON. Use only one of them.")
    catalogs = [Catalog(of_source(open_run(each), source)) for each in (a, b) if each is not None]
    if source is not None and not any(isinstance(each.run, SourceRun) for each in catalogs):
        raise InputError(f"--source {source}: no run here is a mixture. Remove the option.")
    contrast = _contrast(catalogs, which_a, which_b)
    if contrast:
        changes = differences(contrast.a.settings, contrast.b.settings)
    else:
        changes = differences(settings_of(catalogs[0].run), settings_of(catalogs[-1].run))
    if contrast and contrast.tasks and task is not None:
        if task not in contrast.tasks:
            raise InputError(f"--task {task}: A and B have not both scored such a task. One is {contrast.tasks[0]}.")
        click.echo(as_patch(*contrast.episodes(task)), nl=False)
    elif wants_json:
        curves = {letter: curves_of(each.run) for letter, each in zip("ab", catalogs, strict=False)}
        click.echo(json.dumps(as_json(contrast) | {"config": [each._asdict() for each in changes], "curves": curves}))
    else:
        lines = [*(_result(contrast) if contrast else ()), *_config(changes)]
        if contrast and contrast.tasks and contrast.both_trained and which_a is None:
            lines += ["", *missing_start(contrast.b)]
        for line in lines:
            click.echo(printable(line).replace("\n", " "))
    if contrast is None or not contrast.tasks:
        raise InputError(_why_none(catalogs, contrast, which_b))
    if table:
        _write_csv(list(_task_lines(contrast)), table)

"""`lwb demo`."""

from pathlib import Path

import click

from workbench import demo
from workbench.cli.following import follow, plain_option


@click.command("demo")
@click.option("--output", type=click.Path(path_type=Path), metavar="DIR", help="The run's folder.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Decides the task order and the sampling.")
@plain_option
def command(output: Path | None, seed: int, plain: bool) -> None:
    """Train SmolLM2-135M-Instruct to use a calculator, and compare it before and after.

    The project is an ordinary one. It is copied into the run's folder, as a start for your own.
    """
    follow(demo.start(output, seed), plain=plain)

"""`lwb run`."""

import json
import shlex
from pathlib import Path

import click

from workbench.cli.following import detach_option, follow, plain_option
from workbench.config.loading import load_project
from workbench.config.project import Project
from workbench.supervisor import control
from workbench.training.launch import training_launch

settings_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a config key, as in training.steps=10."
)
output_option = click.option(
    "--output", type=click.Path(path_type=Path), metavar="DIR", help="The run's folder. Default: one in runs/."
)


def _print_commands(project: Project, output: Path | None, as_json: bool) -> None:
    folder = (output or control.new_folder(project.folder / "runs", project.name)).resolve()
    launch = training_launch(project, folder, dry_run=True)
    if as_json:
        commands = [{"name": each.name, "argv": each.argv, "env": each.env} for each in launch.commands]
        click.echo(json.dumps({"commands": commands, "preset": launch.plan.preset, "reasons": launch.plan.reasons}))
        return
    for reason in launch.plan.reasons:
        click.echo(f"# {reason}")
    for each in launch.commands:
        words = [f"{name}={shlex.quote(value)}" for name, value in each.env.items()] + [shlex.join(each.argv)]
        click.echo(f"\n# {each.name}\n" + " ".join(words).replace(" --", " \\\n  --"))


@click.command("run")
@click.argument("config", type=click.Path(path_type=Path))
@output_option
@settings_option
@detach_option
@plain_option
@click.option("--dry-run", is_flag=True, help="Print the plan and the commands, and start nothing.")
@click.option("--json", "as_json", is_flag=True, help="With --dry-run, print JSON.")
def command(
    config: Path, output: Path | None, settings: list[str], detach: bool, plain: bool, dry_run: bool, as_json: bool
) -> None:
    """Train with CONFIG. The run goes on when this command or its terminal is closed."""
    if as_json and not dry_run:
        raise click.UsageError("--json goes with --dry-run. For a real run, use --detach and then `status --json`.")
    project = load_project(config, settings)
    if dry_run:
        _print_commands(project, output, as_json)
    else:
        follow(control.start(project, output), plain=plain, detach=detach)

"""`lwb resume`."""

import click

from workbench.cli.following import detach_option, follow, plain_option
from workbench.runs.locate import own_folder
from workbench.supervisor import control


@click.command("resume")
@click.argument("run")
@detach_option
@plain_option
def command(run: str, detach: bool, plain: bool) -> None:
    """Continue RUN from its last complete checkpoint, with the config.yaml in its folder."""
    folder = own_folder(run)
    control.resume(folder)
    follow(folder, plain=plain, detach=detach)

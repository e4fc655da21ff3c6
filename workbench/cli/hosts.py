"""`lwb hosts`."""

import json

import click

from widgets.text import one_line
from workbench.errors import InputError
from workbench.remote import hosts
from workbench.remote.address import Address, checked_host, split_address
from workbench.remote.control import program_on
from workbench.remote.finding import resolve


@click.group("hosts", invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the hosts whose runs appear on the Runs screen."""
    if context.invoked_subcommand:
        return
    saved = hosts.saved().values()
    if as_json:
        click.echo(json.dumps([{"host": each.name, "folders": each.folders, "lwb": each.program} for each in saved]))
        return
    for host in saved:
        click.echo(one_line(host.name + f"  (lwb: {host.program})" * bool(host.program)))
        for folder in host.folders:
            click.echo(one_line(f"{host.name}:{folder}"))
    if not saved:
        click.echo("No host is saved. Save one with `lwb hosts add HOST`.", err=True)


@command.command()
@click.argument("entry", metavar="HOST[:FOLDER]")
@click.option("--lwb", "program", metavar="PATH", help="Where lwb, or its virtual environment, is on the host.")
def add(entry: str, program: str | None) -> None:
    """Save a host, after connecting to it. With FOLDER, any trainer's runs in that folder are listed too."""
    address = split_address(entry) or Address(checked_host(entry), "")
    if resolve(address)[1] not in ("run", "folder"):
        raise InputError(f"{address}: no such folder. A path there is absolute, or starts from the home folder.")
    hosts.save(entry, program and program_on(address.host, program))
    click.echo(one_line(f"Saved {entry}. `lwb` lists its runs."))


@command.command()
@click.argument("entry", metavar="HOST[:FOLDER]")
def remove(entry: str) -> None:
    """Forget a host, or one of its folders. Its runs are not touched."""
    hosts.forget(entry)

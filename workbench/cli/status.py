"""`lwb status`."""

import json
import time
from pathlib import PurePath

import click
import msgspec

from widgets.text import one_line
from workbench.cli.following import diagnosis_lines
from workbench.runs.locate import open_run
from workbench.runs.records import ACTIVE_STATES, Status

_JSON_FIELDS = (
    *("state", "step", "total_steps", "checkpoint", "alerts", "diagnosis"),
    *("phase", "activity", "episodes_done", "episodes_total", "eta_seconds", "attempt", "updated"),
)


def _rows(status: Status) -> dict[str, object]:
    rows: dict[str, object] = {"state": status.state}
    if status.total_steps:
        rows["step"] = f"{status.step} of {status.total_steps}"
    if status.state in ACTIVE_STATES:
        episodes = f" {status.episodes_done}/{status.episodes_total}" if status.activity == "rollout" else ""
        rows["doing"] = f"{status.phase or ''} {status.activity}{episodes}".strip()
        rows["left"] = status.eta_seconds and f"about {max(1, round(status.eta_seconds / 60))} min"
        rows["updated"] = status.updated and f"{max(0, time.time() - status.updated):.0f} s ago"
    return rows | {"checkpoint": status.checkpoint}


@click.command("status")
@click.argument("run")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(run: str, as_json: bool) -> None:
    """Show where RUN stands."""
    opened = open_run(run)
    status = opened.status()
    if status.checkpoint:
        status.checkpoint = str(PurePath(opened.files.location, status.checkpoint))
    if as_json:
        click.echo(json.dumps({name: msgspec.to_builtins(getattr(status, name)) for name in _JSON_FIELDS}))
        return
    for name, value in _rows(status).items():
        if value:
            click.echo(f"{name:<11}{one_line(str(value))}")
    for alert in status.alerts:
        click.echo(one_line(f"! {alert.message} {alert.remedy}"))
    if status.diagnosis:
        click.echo("\n".join(diagnosis_lines(status.diagnosis)))

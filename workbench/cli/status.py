"""`lwb status`."""

import json
import time
from pathlib import PurePath

import click
import msgspec

from widgets.text import one_line
from workbench.cli.following import alert_lines, diagnosis_lines
from workbench.runs.locate import open_run
from workbench.runs.records import ACTIVE_STATES, Status, Usage

_JSON_FIELDS = (
    *("state", "step", "total_steps", "checkpoint", "alerts", "diagnosis"),
    *("phase", "activity", "episodes_done", "episodes_total", "eta_seconds", "attempt", "updated"),
    *("best_checkpoint", "machine", "nodes", "live"),
)


def usage_line(usage: Usage) -> str:
    gpus = [f"GPU {gpu.device} {gpu.used_gib:.1f}/{gpu.total_gib:.0f} GiB" for gpu in usage.gpus if gpu.total_gib]
    host = [f"RAM {usage.ram_gib:.1f}/{usage.ram_total_gib:.0f} GiB", f"{usage.disk_free_gib:.0f} GiB of disk free"]
    return ", ".join([*gpus, *host])


def _rows(status: Status) -> dict[str, object]:
    rows: dict[str, object] = {"state": status.state}
    if status.total_steps:
        rows["step"] = f"{status.step} of {status.total_steps}"
    if status.state in ACTIVE_STATES:
        episodes = f" {status.episodes_done}/{status.episodes_total}" if status.activity == "rollout" else ""
        rows["doing"] = f"{status.phase or ''} {status.activity}{episodes}".strip()
        rows["left"] = status.eta_seconds and f"about {max(1, round(status.eta_seconds / 60))} min"
        rows["updated"] = status.updated and f"{max(0, time.time() - status.updated):.0f} s ago"
        rows["machine"] = status.machine and usage_line(status.machine)
        rows["workers"] = "; ".join(
            f"{node.name}, " + (f"{node.busy} of {node.slots} slots" if node.state == "ready" else node.state)
            for node in status.nodes
        )
    return rows | {"checkpoint": status.checkpoint, "best": status.best_checkpoint}


@click.command("status")
@click.argument("run", type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(run: str, as_json: bool) -> None:
    """Show where RUN stands."""
    opened = open_run(run)
    status = opened.status()
    if status.checkpoint:
        status.checkpoint = str(PurePath(opened.files.location, status.checkpoint))
    if status.best_checkpoint:
        status.best_checkpoint = str(PurePath(opened.files.location, status.best_checkpoint))
    if as_json:
        click.echo(json.dumps({name: msgspec.to_builtins(getattr(status, name)) for name in _JSON_FIELDS}))
        return
    for name, value in _rows(status).items():
        if value:
            click.echo(f"{name:<11}{one_line(str(value))}")
    for alert in status.alerts:
        click.echo("\n".join(alert_lines(alert, opened.files.location)))
    if status.diagnosis:
        click.echo("\n".join(diagnosis_lines(status.diagnosis, opened.files.location)))

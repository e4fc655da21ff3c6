"""The Monitor's words and small figures: the heading, the result, the diagnosis and the alerts."""

import time
from pathlib import PurePath

from widgets.chart import meter
from widgets.lines import Line, Part, count, duration, shorten
from widgets.text import one_line
from workbench.analysis.paired import Comparison
from workbench.runs.cost import hours_text, money_text
from workbench.runs.records import ACTIVE_STATES, Activity, Alert, Diagnosis, RunInfo, Status
from workbench.ssh.session import SshSession
from workbench.tui.monitor.snapshot import Snapshot
from workbench.tui.parts.comparing import paired_line
from workbench.tui.states import reading_state, state_badge

_STALE_SECONDS = 10
_EVALUATIONS = {"before": "evaluation before", "after": "evaluation after", "validation": "validation", "sft": "SFT"}


def heading(info: RunInfo, snapshot: Snapshot, width: int, link: SshSession | None) -> tuple[Line, Line]:
    status, host = snapshot.status, link.host if link else info.host
    left: list[Part] = [(f" {shorten(info.name, width // 3)}  ", "bold")]
    left += [(f"{shorten(host, width // 7)}  ", "dim")] if host else []
    left.append(state_badge(status))
    if status.total_steps or status.step:
        left.append(f"  step {status.step}" + (f"/{status.total_steps}" if status.total_steps else ""))
    if link and link.lost:
        return left, [(f"! link lost, data {duration(round(link.age))} old ", "bold yellow")]
    right = reading_state(snapshot.skipped, snapshot.indexing)
    if status.updated and not right and status.state != "queued":
        age = round(max(0.0, time.time() - status.updated))
        stale = status.state in ACTIVE_STATES and age > _STALE_SECONDS
        ago = duration(age)
        right.append((f"! silent for {ago} ", "yellow") if stale else (f"updated {ago} ago ", "dim"))
    return left, right


def checkpoints(status: Status) -> str:
    last, best = (PurePath(path or "").name for path in (status.checkpoint, status.best_checkpoint))
    return (last or "no checkpoint") + (f", best {best}" if best else "")


def progress(snapshot: Snapshot) -> tuple[Line, Line]:
    status = snapshot.status
    if status.state not in ACTIVE_STATES:
        return [(" Saved: ", "dim"), checkpoints(status)], []
    doing = ": ".join(filter(None, [_EVALUATIONS.get(status.phase or ""), status.activity])) or status.state
    left: list[Part] = [f" {doing}"]
    left += [(f"  {snapshot.loading}", "dim")] if snapshot.loading else []
    if status.episodes_total and status.activity == Activity.ROLLOUT:
        left += [f"  {status.episodes_done}/{status.episodes_total} "]
        left += [(meter(status.episodes_done / status.episodes_total, 16), "dim")]
    right: list[Part] = [] if status.eta_seconds is None else [f"ETA {duration(round(status.eta_seconds))} "]
    if (cost := status.cost) and cost.money is not None:
        end = f" of about {money_text(cost.money_at_end, cost)}" if cost.money_at_end else ""
        right.insert(0, (f"{money_text(cost.money, cost)}{end}  ", "dim"))
    elif cost and cost.gpu_hours:
        right.insert(0, (f"{hours_text(cost)}  ", "dim"))
    return left + ([(f"  job {status.slurm_job}", "dim")] if status.slurm_job else []), right


def result(comparison: Comparison, success: str | None) -> tuple[str, list[Line]]:
    """The component that means solved comes first."""
    rows = comparison.rows(success)
    if not comparison.sources:
        rows.insert(1, rows.pop())
    lines: list[Line] = [[(f"{'':12}before → after  change  95% interval", "dim")]]
    lines += [paired_line(name, paired, at == 0) for at, (name, paired) in enumerate(rows)]
    return f"Before and after, paired on {count(comparison.reward.tasks, 'held-out task')}", lines


def _diagnosis(diagnosis: Diagnosis, width: int) -> list[Line]:
    """The message is cut to three rows, so that what to do stays in view. The log has all of it."""
    place = f" ({diagnosis.log}:{diagnosis.line})" if diagnosis.line else ""
    message = shorten(one_line(diagnosis.message[:1000]), 3 * width - 30 - len(place))
    lines: list[Line] = [[(f"✗ {message}", "bold red"), (place, "dim")]]
    lines += [[diagnosis.fix[:600]]] if diagnosis.fix else []
    if diagnosis.has_remedy:
        changes = [f"sets {' and '.join(diagnosis.settings)}"] if diagnosis.changes else []
        start = {None: "", 0: " from the start"}.get(diagnosis.from_step, f" after step {diagnosis.from_step}")
        lines.append([("F ", "bold cyan"), " and ".join([*changes, f"resumes{start}."])])
    return lines


def _code_edits(status: Status) -> list[Line]:
    """A user who has just fixed a reward expects the run to use the fix."""
    if not status.code_edits or status.state not in ACTIVE_STATES:
        return []
    others = len(status.code_edits) - 1
    more = f" The Events tab names {count(others, 'other file')}." if others else ""
    return [[(f"· {one_line(status.code_edits[-1])}{more}", "dim")]]


def trouble(status: Status, chosen: Alert | None, width: int, height: int) -> list[Line]:
    """With an alert under the cursor, that one in full. Else the diagnosis, or the most urgent alerts."""
    if chosen:
        return [[(f"! {chosen.message}", "yellow")], [chosen.remedy]]
    alerts, lines = status.alerts, []
    if status.diagnosis and status.activity != Activity.QUIET:
        lines = _diagnosis(status.diagnosis, width)
    elif status.diagnosis:
        lines = [[(status.diagnosis.message, "dim")]]
    in_full = 0 if lines else max(1, height // 12 - 1)
    lines += [[(f"! {alert.message}", "yellow")] for alert in alerts[:in_full]]
    others = ", ".join(alert.name for alert in alerts[in_full:])
    lines += [[(f"! Also: {others}", "yellow")]] if others else []
    return lines + _code_edits(status)

"""The Monitor's words and small figures: the heading, the result, the diagnosis and the vital signs."""

import time

from widgets.chart import meter, sparkline
from widgets.lines import MISSING, Line, Part, count, duration, fit, number, shorten
from workbench.analysis.paired import Comparison, Paired
from workbench.runs.records import ACTIVE_STATES, RunInfo
from workbench.runs.run import QUIET
from workbench.tui.monitor.snapshot import Snapshot
from workbench.tui.states import reading_state, state_badge

_STALE_SECONDS = 10
_EVALUATIONS = {"before": "evaluation before", "after": "evaluation after", "validation": "validation"}
_VITALS = (
    ("useful_groups", "Useful groups", True),
    ("truncated", "Truncated", True),
    ("unscored", "Unscored", True),
    ("success", "Solved", True),
    ("turns", "Turns", False),
    ("tokens", "Tokens", False),
)
_VERDICTS = {"higher": ("▲ higher", "bold green"), "lower": ("▼ lower", "bold red")}


def heading(info: RunInfo, snapshot: Snapshot, width: int) -> tuple[Line, Line]:
    status = snapshot.status
    left: list[Part] = [(f" {shorten(info.name, width // 3)}  ", "bold")]
    left += [(f"{shorten(info.host, width // 7)}  ", "dim")] if info.host else []
    left.append(state_badge(status))
    if status.total_steps or status.step:
        left.append(f"  step {status.step}" + (f"/{status.total_steps}" if status.total_steps else ""))
    right = reading_state(snapshot.skipped, snapshot.indexing)
    if status.updated and not right:
        age = round(max(0.0, time.time() - status.updated))
        stale = status.state in ACTIVE_STATES and age > _STALE_SECONDS
        right.append(
            (
                f"{'! silent for' if stale else 'updated'} {duration(age)}{' ago' * (not stale)} ",
                "yellow" if stale else "dim",
            )
        )
    return left, right


def progress(snapshot: Snapshot) -> tuple[Line, Line]:
    status = snapshot.status
    doing = ": ".join(filter(None, [_EVALUATIONS.get(status.phase or ""), status.activity])) or status.state
    left: list[Part] = [f" {doing}"]
    if status.episodes_total:
        left += [f"  {status.episodes_done}/{status.episodes_total} "]
        left += [(meter(status.episodes_done / status.episodes_total, 16), "cyan")]
    return left, [] if status.eta_seconds is None else [f"ETA {duration(round(status.eta_seconds))} "]


def _paired(name: str, result: Paired, bold: bool) -> Line:
    interval = " to ".join(number(end, signed=True) for end in result.interval) if result.interval else MISSING
    figures = (
        f"{fit(name, 12)}{number(result.before):>6} → {number(result.after):<6}"
        f"{number(result.difference, signed=True):>7}  {interval:<18}"
    )
    return [(figures, "bold" if bold else ""), _VERDICTS.get(result.verdict, (result.verdict, "yellow"))]


def result(comparison: Comparison, success: str | None) -> tuple[str, list[Line]]:
    """The component that means solved comes first."""
    components = sorted(comparison.components.items(), key=lambda item: item[0] != success)
    rows = [*components[:1], ("reward", comparison.reward), *components[1:]]
    lines: list[Line] = [[(f"{'':12}before → after  change  95% interval", "dim")]]
    lines += [_paired(name, paired, at == 0) for at, (name, paired) in enumerate(rows)]
    return f"Before and after, paired on {count(comparison.reward.tasks, 'held-out task')}", lines


def trouble(snapshot: Snapshot) -> list[Line]:
    lines: list[Line] = []
    if diagnosis := snapshot.status.diagnosis:
        quiet = snapshot.status.activity == QUIET
        lines.append([(diagnosis.message, "dim") if quiet else (f"✗ {diagnosis.message[:600]}", "bold red")])
        lines += [[diagnosis.fix[:600]]] if diagnosis.fix else []
    lines += [[(f"! {alert.message} ", "yellow"), alert.remedy] for alert in snapshot.status.alerts]
    return lines


def vitals(snapshot: Snapshot, width: int, height: int) -> list[Line]:
    lines: list[Line] = []
    for name, label, share in _VITALS[: height // 2]:
        values = [value for _, value in snapshot.curves.get(name) or snapshot.evaluations.get(name, [])]
        latest = MISSING if not values else f"{values[-1]:.0%}" if share else number(values[-1], places=1)
        lines.append([" " + fit(label, width - len(latest) - 2), (latest, "bold")])
        lines.append([" ", (sparkline(values, width - 2, (0, 1) if share else None), "cyan")])
    return lines

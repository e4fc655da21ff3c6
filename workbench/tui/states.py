"""How the state of a run, and of our reading of it, looks on every screen."""

from widgets.lines import Part
from workbench.runs.records import Status
from workbench.runs.run import QUIET

_STATES = {
    "starting": ("◌", "cyan"),
    "running": ("●", "green"),
    "stopping": ("◍", "yellow"),
    "finished": ("✓", "green"),
    "stopped": ("■", "yellow"),
    "failed": ("✗", "red"),
    "lost": ("?", "red"),
}


def state_badge(status: Status, width: int = 0) -> Part:
    if status.activity == QUIET:
        return f"? {QUIET}".ljust(width), "dim"
    symbol, style = _STATES[status.state]
    return f"{symbol} {status.state}".ljust(width), style


def reading_state(skipped: int, indexing: float | None) -> list[Part]:
    parts: list[Part] = [(f"{skipped:,} damaged skipped ", "yellow")] if skipped else []
    return parts if indexing is None else [*parts, (f"indexing {indexing:.0%} ", "cyan")]

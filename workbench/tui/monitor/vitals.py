"""The pane beside the curve: the latest value of each standing metric, with its past where there is room."""

from typing import NamedTuple

from widgets.lines import Line, Part, fit, number
from workbench.tui.monitor import machine
from workbench.tui.monitor.snapshot import History, Snapshot

_CELL = 15
_MACHINE_WIDTH = 60


class _Vital(NamedTuple):
    metric: str
    label: str
    share: bool = False
    short: str = ""


_SOLVED = _Vital("success", "Solved", True)
_STANDING = (
    *(_Vital(f"{kind}/reward", kind.title()) for kind in ("guided", "plain", "synthetic", "original")),
    _Vital("uncredited", "Judge failed", True, "Unjudged"),
    _Vital("useful_groups", "Useful groups", True, "Useful"),
    _Vital("truncated", "Truncated", True),
    _Vital("tool_calls_parsed", "Calls parsed", True, "Parsed"),
    _Vital("tokens", "Tokens"),
    _Vital("kl", "KL"),
    _Vital("entropy", "Entropy"),
    _Vital("grad_norm", "Gradient"),
    _Vital("mismatch", "Mismatch"),
)


def _latest(history: History, vital: _Vital, width: int) -> Part:
    if vital.metric in history.not_finite:
        return "NaN".rjust(width), "bold red"
    value = history.points(vital.metric)[-1][1]
    return (f"{value:.0%}" if vital.share else number(value, places=1 if abs(value) >= 10 else 2)).rjust(width), "bold"


def _row(history: History, vital: _Vital, width: int) -> Line:
    past = history.past(vital.metric, width - 23, vital.share)
    return [" ", fit(vital.label, 14), (fit(past, width - 23), "cyan"), _latest(history, vital, 7)]


def _cell(history: History, vital: _Vital) -> list[Part]:
    return [" ", fit(vital.short or vital.label, _CELL - 6), _latest(history, vital, 6)]


def vitals(snapshot: Snapshot, width: int, height: int) -> list[Line]:
    """Short of rows, the last ones give up their sparklines and go two to a row."""
    history = snapshot.history
    names = [name for name in history.metrics if name.startswith("components/")]
    components = [_Vital(name, name.partition("/")[2]) for name in names]
    first, last = ([each for each in part if each.metric in history.metrics] for part in ([_SOLVED], _STANDING))
    shown = [*first, *components[: max(0, 2 * height - len(first + last))], *last]
    alone = max(0, min(len(shown), 2 * height - len(shown)))
    lines = [_row(history, vital, width) for vital in shown[:alone]]
    for at in range(alone, len(shown), 2):
        lines.append([part for vital in shown[at : at + 2] for part in _cell(history, vital)])
    if snapshot.status.machine and width >= _MACHINE_WIDTH and height > len(lines) + 2:
        lines += [[], *([" ", *line] for line in machine.in_full(snapshot.status, history, width - 1))]
    return lines[:height]

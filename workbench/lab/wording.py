"""The sentences that the screen and the command share."""

from rewards import RewardConfig, probes
from widgets.lines import count, decimal
from workbench.lab.audit import Audit, Measure
from workbench.lab.draft import RewardDraft
from workbench.lab.recording import RecordedGroup, Recording
from workbench.lab.whatif import Change, WhatIf

SYMBOLS = {"ok": "✓", "warn": "!", "fail": "✗", "note": "·"}
NO_RIGHT_ANSWER = "No right answer can be made from these references, so junk has nothing to be compared with."
_BLOCKS = "▁▂▃▄▅▆▇█"


def about_right_replies(findings: list[probes.Finding], reward: RewardConfig) -> str:
    """Says why junk had no right answer to be compared with, and what to do. Empty where it had one."""
    right = next((each for each in findings if each.name == probes.REFERENCE), None)
    if right is None:
        return f'{NO_RIGHT_ANSWER} If a column has one, name it, as in reward.right_reply: "{{solution}}".'
    if right.successes or right.unscored:
        return ""
    return probes.NOT_A_REPLY if reward.right_reply is None else "The reward does not accept reward.right_reply."


def figure(value: float | None) -> str:
    return "?" if value is None else f"{value:.6g}"


def histogram(measure: Measure) -> str:
    most = max(measure.histogram, default=0)
    return "".join(_BLOCKS[min(7, 8 * size // most)] if size else "·" for size in measure.histogram)


def useful_groups(audit: Audit) -> str:
    return f"{count(audit.groups, 'group')}, {audit.rankings:,} useful (rewards differ)"


def inversions(result: WhatIf) -> str:
    """Empty when it is not known which episodes are right."""
    if result.inversions_after is None:
        return ""
    before = "?" if result.inversions_before is None else f"{result.inversions_before:,}"
    return f"groups with wrong above right: {before} → {result.inversions_after:,}"


def headline(result: WhatIf) -> str:
    if not result.episodes:
        return "There are no episodes to re-score."
    if not (result.rewards_changed or result.advantages_changed):
        return "No reward and no advantage changes."
    best = f"best episode changes in {result.best_changes:,} of {count(result.groups, 'group')}"
    return f"advantage changes sign in {count(result.sign_changes, 'episode')} · {best}"


def particulars(result: WhatIf) -> str:
    if not result.rewards_changed:
        return ""
    means = " → ".join("none" if mean is None else decimal(mean) for mean in (result.mean_before, result.mean_after))
    changes = [
        (result.rewards_changed, "episode", "the reward changes in {}"),
        (result.signal_lost, "group", "all rewards become equal in {}"),
        (result.signal_gained, "group", "equal rewards become different in {}"),
        (result.newly_unscored, "episode", "{} would have no reward"),
        (result.newly_scored, "unscored episode", "{} would get a reward"),
    ]
    return " · ".join([f"mean reward {means}", *(text.format(count(n, noun)) for n, noun, text in changes if n)])


def _sample(group: RecordedGroup, row: int, solved: bool | None = None) -> str:
    return f"#{row - group.rows.start + 1}" + ("" if solved is None else " (right)" if solved else " (wrong)")


def _edge(group: RecordedGroup, row: int, over: int, success: str | None) -> str | None:
    """The component that favoured one episode most over another, unless that is just being right."""
    scores = group.scores
    gaps = {
        name: ((column[row] or 0) - (column[over] or 0)) * (scores.weights.get(name) or 0)
        for name, column in scores.components.items()
    }
    name = max(gaps, key=gaps.__getitem__, default=None)
    return name if name and name != success and gaps[name] > 0 else None


def story(change: Change, success: str | None) -> str:
    """What the edit changes in one group. A second sentence, if there is one, gives the cause."""
    group, was, now = change.group, change.best_before, change.best_after
    before, after = group.scores.success, change.outcome.success
    if change.best_changed:
        old, new = _sample(group, was[0], before[was[0]]), _sample(group, now[0], after[now[0]])
        cause = _edge(group, was[0], now[0], success)
        because = f". {_sample(group, was[0])} had won because of {cause}" if cause else ""
        return f"best episode: {old} → {new}{because}"
    if change.flipped:
        signs: dict[str, list[str]] = {}
        for row in change.flipped:
            sign = "positive" if (change.outcome.advantages[row] or 0) > 0 else "negative"
            signs.setdefault(sign, []).append(_sample(group, row, after[row]))
        return "advantage turns " + "; ".join(f"{sign} for {' '.join(samples)}" for sign, samples in signs.items())
    if was and not now:
        gone = all(change.outcome.rewards[row] is None for row in group.rows)
        state = "no episode has a reward now" if gone else "all rewards are now equal"
        return f"{state}. The best episode was {_sample(group, was[0], before[was[0]])}"
    if now and not was:
        return f"equal rewards become different. The best episode is {_sample(group, now[0], after[now[0]])}"
    if was != now:
        lists = [" ".join(_sample(group, row) for row in rows) for rows in (was, now)]
        return f"best episodes: {lists[0]} → {lists[1]}"
    return "an advantage moves to or from 0. The best episode is the same"


def differences(draft: RewardDraft, recording: Recording | None) -> dict[str, list[str]]:
    """By component, how the draft's weight and gate differ from the run's, or without a run from the file's."""
    old = (recording.reward if recording else None) or draft.saved
    stated = {name: None if name in draft.unknown_weights else part.weight for name, part in old.components.items()}
    weights = recording.weights if recording and recording.weights else stated
    found: dict[str, list[str]] = {}
    for name, part in draft.reward.components.items():
        found[name] = [] if name in weights else ["new"]
        if name in weights and weights[name] != draft.weight(name):
            found[name].append(f"×{figure(weights[name])} → {figure(draft.weight(name))}")
        before = old.components[name].model_dump() if name in old.components else part.model_dump()
        for key, value in part.model_dump().items():
            if key != "weight" and before.get(key, value) != value:
                found[name].append(f"{key}: {'none' if value is None else value}")
    removed = {name: ["removed"] for name in weights if name not in draft.reward.components}
    return {name: each for name, each in found.items() if each} | removed

"""What an audit's measures mean, worst first, each with the groups that show it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from workbench.lab.advice import RewardFix, fixes
from workbench.lab.audit import Audit, Measure, Shift
from workbench.lab.recording import RecordedGroup, Recording
from workbench.lab.whatif import best

_STRONG_CORRELATION = 0.5
_FEW_GROUPS = 8
_ORDER = ("fail", "warn", "note")

Status = Literal["fail", "warn", "note"]
Evidence = tuple[RecordedGroup, int]
"""A group, and the row to look at first."""


@dataclass(frozen=True)
class AuditFinding:
    kind: str
    status: Status
    message: str
    component: str | None = None
    evidence: list[Evidence] = field(default_factory=list)
    fixes: list[RewardFix] = field(default_factory=list)
    """Edits that were tried on the episodes, and helped."""

    @property
    def headline(self) -> str:
        """The first sentence, which says what is wrong. The others give the figures and the advice."""
        first, separator, _ = self.message.partition(". ")
        return first + separator.strip()


def winners(groups: list[RecordedGroup]) -> list[Evidence]:
    return [(group, next(iter(best(group.scores.rewards, group.rows)), group.rows.start)) for group in groups]


def _moved(shift: Shift) -> str:
    return f"{shift.first:.2f} → {shift.last:.2f}"


def _edit(fix: RewardFix, weight: float) -> str:
    if isinstance(fix.value, str):
        return f"add only_if: {fix.value}"
    if fix.value == 0 or fix.value * weight < 0:
        return f"set its weight to {fix.value:g}"
    return f"weaken the penalty to a weight of {fix.value:g}" if weight < 0 else f"lower its weight to {fix.value:g}"


def _advice(audit: Audit, name: str, tried: list[RewardFix]) -> str:
    if not tried:
        return "On these episodes, neither only_if nor a weight nearer to 0 helps by itself."
    edits = ", or ".join(_edit(fix, audit.components[name].weight or 0) for fix in tried)
    left = f"falls from {len(audit.inversions):,} to {tried[0].inversions:,}"
    return f"{edits[0].upper()}{edits[1:]}. On these episodes, the number of such groups then {left}."


def _inversions(audit: Audit, recording: Recording) -> Iterator[AuditFinding]:
    blamed: dict[str | None, list[Evidence]] = {}
    for each in audit.inversions:
        blamed.setdefault(each.component, []).append((each.group, each.wrong))
    for name, evidence in sorted(blamed.items(), key=lambda item: -len(item[1])):
        where = f"a wrong episode above a right one in {len(evidence):,} of {audit.rankings:,} useful groups."
        tried = fixes(audit, recording, name) if name else None
        advice = f" {_advice(audit, name, tried)}" if name and tried is not None else ""
        message = f"{name or 'The reward'} puts {where}{advice}"
        yield AuditFinding("inversion", "fail", message, name, evidence, tried or [])


def _hacking(audit: Audit) -> Iterator[AuditFinding]:
    reward, success = audit.reward.shift, audit.success.shift
    others = [each for each in audit.components.values() if each.name != audit.success_name]
    if reward and success and reward.direction > 0 > success.direction:

        def gain(each: Measure) -> float:
            return (each.shift.last - each.shift.first) * (each.weight or 0) if each.shift else 0.0

        message = f"Reward rises ({_moved(reward)}) while success falls ({_moved(success)})."
        most = max(others, key=gain, default=None)
        if most and most.shift and gain(most) > 0:
            source = f"avoiding the penalty {most.name}" if (most.weight or 0) < 0 else most.name
            message += f" Most of the gain is from {source} ({_moved(most.shift)})."
            yield AuditFinding("hacking", "fail", message, most.name, winners(most.decides[::-1]))
        else:
            yield AuditFinding("hacking", "fail", message)
    task = audit.components.get(audit.success_name or "")
    for each in others:
        if task and len(each.decides) > len(task.decides) and not (success and success.direction > 0):
            message = (
                f"The model learns more from {each.name} than from {task.name}. "
                f"{each.name} is the main cause of the differences in reward in {len(each.decides):,} of "
                f"{audit.rankings:,} useful groups, and {task.name} in only {len(task.decides):,}."
            )
            message += f" Success is not rising ({_moved(success)})." if success else ""
            if audit.success.high == 0:
                message += f" No episode is solved yet, so keep {each.name}, and check that it prefers better replies."
            else:
                message += f" Try a weight nearer to 0 for {each.name}, or only_if: {task.name}."
            yield AuditFinding("decides", "warn", message, each.name, winners(each.decides))


def _only_partial_credit(audit: Audit) -> Iterator[AuditFinding]:
    task = audit.components.get(audit.success_name or "")
    if task and task.decides and audit.success.high == 0:
        message = (
            f"No episode is solved, so the model learns only from partial credit. {task.name} ranks wrong episodes "
            f"in {len(task.decides):,} of {audit.rankings:,} useful groups. Check that it prefers the better ones."
        )
        yield AuditFinding("unsolved", "warn", message, task.name, winners(task.decides))


def _components(audit: Audit) -> Iterator[AuditFinding]:
    for name, each in audit.components.items():
        if each.missing:
            message = f"{name} has no score in {each.missing:,} of {each.missing + each.scored:,} episodes."
            yield AuditFinding("failures", "warn", message, name)
        if each.scored and audit.comparable and not each.varies_in:
            if each.weight == 0:
                yield AuditFinding("dead", "note", f"{name} has a weight of 0, so it teaches nothing.", name)
                continue
            why = f"is always {each.low:g}" if each.low == each.high else "is the same for all the episodes of a group"
            # Without a weight, it may be a count that the trainer logs beside its rewards.
            status: Status = "note" if each.weight is None else "warn"
            yield AuditFinding("dead", status, f"{name} teaches nothing. Its score {why}.", name)
        r = each.length_correlation
        if r is not None and abs(r) >= _STRONG_CORRELATION and each.varies_in >= _FEW_GROUPS:
            higher, lower = ("longer", "shorter") if r > 0 else ("shorter", "longer")
            if (each.weight or 0) < 0:
                effect = f"favours {lower} episodes. It has a negative weight, and costs {higher} episodes more"
            else:
                effect = f"favours {higher} episodes. It gives them higher scores"
            message = f"{name} {effect} (correlation with length within groups: {r:+.2f})."
            status = "note" if name == audit.success_name else "warn"
            yield AuditFinding("length", status, message, name, winners(each.decides))


def _lacks(audit: Audit, recording: Recording) -> Iterator[str]:
    if not audit.episodes:
        yield "The run has no episodes" + (", only the means that it logged." if audit.reward.trend else " yet.")
    elif not audit.comparable:
        yield "No group has two scored episodes, so none can be compared. Run several samples for each task."
    if audit.episodes and not audit.components:
        yield "The run records total rewards, but no components." if audit.reward.scored else "The run has no rewards."
    elif audit.episodes and not audit.success.scored:
        yield "The run does not say which episodes are right. Name the component: key m, or --set success=NAME."
    if unknown := [name for name, each in audit.components.items() if each.weight is None and each.scored]:
        yield (
            f"No weight is recorded for {', '.join(unknown)}. "
            "A component then counts as a group's main cause only where no other component varies."
        )
    if audit.episodes and not any(any(scores.step.index.tokens) for scores in recording.steps):
        yield "The run records no token counts, so there is no correlation with length."
    if len(versions := {scores.version for scores in recording.steps} - {None}) > 1:
        yield f"The reward was changed during the run: it has {len(versions)} versions."
    if skipped := recording.catalog.skipped:
        yield f"Damaged records skipped: {skipped:,}."
    yield from recording.catalog.run.lacks


def findings(audit: Audit, recording: Recording) -> list[AuditFinding]:
    found = [*_inversions(audit, recording), *_hacking(audit), *_only_partial_credit(audit), *_components(audit)]
    if audit.unscored:
        rows = [(group, row) for group in audit.unscored for row in group.rows if group.scores.rewards[row] is None]
        first = {(group.scores, group.rows): (group, row) for group, row in reversed(rows)}
        message = f"Unscored: {len(rows):,} of {audit.episodes:,} episodes."
        found.append(AuditFinding("unscored", "warn", message, None, list(first.values())[::-1]))
    if audit.comparable and not audit.rankings:
        message = (
            "No group's rewards differ, so there is nothing to learn from. If no episode is solved, add a component "
            "that gives partial credit, or use easier tasks. If all are solved, use harder ones."
        )
        found.append(AuditFinding("level", "fail", message))
    found += [AuditFinding("lacks", "note", lack) for lack in _lacks(audit, recording)]
    return sorted(found, key=lambda finding: _ORDER.index(finding.status))

"""A behaviour in plain sentences, for the screen, the command and the report."""

from collections.abc import Callable

from widgets.lines import count, number
from workbench.explain.endings import LIMITS
from workbench.explain.findings import Behaviour, Explanation

Quote = Callable[[str], str]
"""Marks what comes from the record, so that it stays text."""

CAVEAT = "These are correlations in the recorded episodes. Only a new run shows the effect of an edit."
NO_CHANGE = "No behaviour changed by more than chance explains."


def percent(share: float | None) -> str:
    return "–" if share is None else "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def title(behaviour: Behaviour) -> str:
    return f"{behaviour.source}: {behaviour.name}" if behaviour.source else behaviour.name


def signed(value: float | None) -> str:
    return number(value and round(value, 2), signed=True)


def what_happened(behaviour: Behaviour) -> str:
    (failed, failures), (solved, successes) = behaviour.late_failures, behaviour.late_successes
    early, late = percent(behaviour.early), percent(behaviour.late)
    if behaviour.kind == "failing_tasks":
        others = f"{failures - failed:,} of {failures + successes - failed - solved:,}"
        return (
            f"Late in the run, {failed:,} of their {count(failed + solved, 'episode')} fail. "
            f"So do {others} other episodes."
        )
    if behaviour.kind in ("failure", "goes_with_failure"):
        others = f"in {solved:,} of {count(successes, 'solved episode')}" if successes else "no late episode is solved"
        return f"It is in {failed:,} of the last {count(failures, 'failure')}, and {others}."
    if behaviour.early is None:
        return f"It is in {late} of the episodes."
    if not behaviour.changed:
        return f"It is in {early} of the early episodes and {late} of the late ones, which may be chance."
    change, peak = (behaviour.late or 0) - behaviour.early, max(behaviour.by_step, key=lambda each: each.low)
    if change < max(0.01, (peak.low - behaviour.early) / 2) if behaviour.onset else change > -0.01:
        dip = min(behaviour.by_step, key=lambda each: each.high)
        far = peak if peak.low - behaviour.early > behaviour.early - dip.high else dip
        return f"It went from {early} of the episodes to {percent(far.share)} at step {far.step}, and is now in {late}."
    began = f", beginning at step {behaviour.onset}" if behaviour.onset else ""
    return f"It {'rose' if behaviour.onset else 'fell'} from {early} of the episodes to {late}{began}."


def intervals(behaviour: Behaviour) -> str:
    points = behaviour.by_step
    shown = dict.fromkeys(points[len(points) * part // 4 - (part == 4)] for part in range(5) if points)
    parts = (f"step {each.step} {percent(each.share)} ({percent(each.low)} to {percent(each.high)})" for each in shown)
    return f"With 95% intervals: {', '.join(parts)}." if shown else ""


def what_it_earns(behaviour: Behaviour, quote: Quote = str) -> str:
    payment = behaviour.payment
    if behaviour.kind == "failing_tasks":
        return ""
    if payment.advantage is None or payment.interval is None:
        return f"Too few groups ({payment.groups}) have episodes both with and without it to measure its advantage."
    low, high = map(signed, payment.interval)
    parts = sorted(payment.components.items(), key=lambda part: -abs(part[1]))
    split = ", ".join(f"{signed(value)} from {quote(name)}" for name, value in parts[:4] if abs(value) >= 0.005)
    earned = f"Within {count(payment.groups, 'group')} it gets {signed(payment.advantage)} advantage ({low} to {high})"
    wrong = "" if behaviour.wrong is None else f" {percent(behaviour.wrong)} of its episodes are wrong."
    return f"{earned}{': ' if split else ''}{split}.{wrong}"


def way_out(behaviour: Behaviour, quote: Quote = str) -> str:
    sentences = []
    if edit := behaviour.edit:
        start = "With" if behaviour.is_suspect else "If you do not want it: with"
        sentences.append(f"{start} {quote(edit.description)} it would get {signed(edit.advantage)}.")
    if behaviour.checkpoint is not None and (edit or behaviour.is_suspect):
        last = f"Step {behaviour.checkpoint} is the last checkpoint before it began."
        sentences.append(last if behaviour.checkpoint else "There is no checkpoint from before it began.")
    failed, failures = behaviour.late_failures
    is_fading = behaviour.kind == "change" and not behaviour.onset and 4 * failed < failures
    if failed and not is_fading and (limit := LIMITS.get(behaviour.filter.rpartition(" ")[2])):
        sentences.append(f"If these episodes were close to a solution, raise {quote(limit)}.")
    return " ".join(sentences)


def sentences(behaviour: Behaviour, quote: Quote = str) -> list[str]:
    also = f"These match the same episodes: {'; '.join(map(quote, behaviour.also))}." if behaviour.also else ""
    return list(
        filter(None, [what_happened(behaviour), what_it_earns(behaviour, quote), way_out(behaviour, quote), also])
    )


def scope(explanation: Explanation) -> str:
    read = f"{explanation.episodes_read:,} of " if explanation.episodes_read < explanation.episodes else ""
    looked = f", and tested {count(explanation.candidates, 'possible behaviour')}" if explanation.candidates else ""
    return f"Read {read}{count(explanation.episodes, 'episode')}{looked}."

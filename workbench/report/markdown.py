"""REPORT.md. All that comes from the record is inside code spans and fences, where it stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from statistics import fmean

from widgets.lines import MISSING, count, duration, number
from workbench.analysis.browse.catalog import batch_label
from workbench.analysis.browse.entries import as_text, entries
from workbench.analysis.browse.inert import block, cell, inline
from workbench.analysis.contrast import Contrast
from workbench.analysis.sides import Side
from workbench.base.errors import WorkbenchError
from workbench.base.log import logged
from workbench.report.evidence import evenly
from workbench.report.facts import ReportFacts
from workbench.report.summary import opening
from workbench.runs import layout, time_use
from workbench.runs.cost import cost_lines
from workbench.runs.sources import batch_of_source, source_names

_STATUS = {"ok": "✓ passed", "fail": "**✗ failed**", "skipped": "– not checked"}
_EXAMPLES, _EXAMPLE_CHARACTERS = 2, 600
_TIMELINE_STEPS, _TIMELINE_CELLS, _STRAGGLERS = 12, 60, 5


_MECHANISMS = {
    "guided/reward": "That mean includes episodes that had a hint. The metric `plain/reward` leaves them out.",
    "synthetic/reward": "That mean includes synthetic tasks. The metric `original/reward` leaves them out.",
    "uncredited": "Advantages were set turn by turn, with step credit.",
}


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _figure(value: float | None, signed: bool = False) -> str:
    return number(value, signed=signed, places=3)


def _headline(facts: ReportFacts) -> Iterator[str]:
    status, info = facts.status, facts.run.info
    yield f"# Report of {inline(info.name)}"
    steps = f" at step {status.step:,}" + f" of {status.total_steps}" * bool(status.total_steps) if status.step else ""
    lines = [f"State: {status.state}{steps}."]
    lines += [f"Model: {inline(info.model)}"] if info.model else []
    lines += [f"Started from {inline(parent.name)} at step {parent.step}."] if (parent := info.parent) else []
    if evaluation := info.evaluation:
        sampled = {"Endpoint": evaluation.endpoint, "Checkpoint": evaluation.checkpoint}
        lines += [f"{kind}: {inline(where)}" for kind, where in sampled.items() if where]
    for split, each in facts.splits.items():
        if isinstance(each, Contrast) and each.rows:
            for name, result in each.rows[: len(each.comparison.sources if each.comparison else ()) or 1]:
                change = f"{_figure(result.before)} → {_figure(result.after)}, **{result.verdict}**"
                lines.append(f"On {count(result.tasks, 'task')} of {inline(split)}, {inline(name)}: {change}.")
    passed, skipped = (sum(check.status == wanted for check in facts.checks) for wanted in ("ok", "skipped"))
    failed = f", **{len(facts.failed)} failed**" * bool(facts.failed)
    lines.append(f"Acceptance checks: {passed} passed{failed}{f', {skipped} not checked' * bool(skipped)}.")
    saved = {"Last": status.checkpoint, "Best": status.best_checkpoint}
    yield _list([*lines, *(f"{which} checkpoint: {inline(path)}" for which, path in saved.items() if path)])
    if status.diagnosis:
        yield block(f"{status.diagnosis.message}\n{status.diagnosis.fix}".strip())


def _clipped(text: str) -> str:
    return block(text if len(text) <= _EXAMPLE_CHARACTERS else f"… {text[-_EXAMPLE_CHARACTERS:]}")


def _examples(contrast: Contrast) -> Iterator[str]:
    for rose in (True, False):
        for flip in [each for each in contrast.flips if (each.b > each.a) == rose][:_EXAMPLES]:
            with logged(WorkbenchError):
                pair = contrast.episodes(flip.task_id)
                prompt = takewhile(lambda entry: not entry.policy, entries(pair[1].episode))
                yield f"### Task {inline(flip.task_id)} got {'better' if rose else 'worse'}"
                yield from [_clipped(entry.text) for entry in prompt][-1:]
                for each in pair:
                    yield f"{batch_label(each.step.batch).capitalize()}, reward {number(each.episode.reward)}:"
                    yield _clipped(as_text(each.episode.response))


def _contrast(contrast: Contrast) -> Iterator[str]:
    if contrast.rows:
        labels = [batch_label(side.batch) for side in (contrast.a, contrast.b)]
        rows = [
            [
                *(cell(name), f"{each.tasks:,}", _figure(each.before), _figure(each.after)),
                _figure(each.difference, signed=True),
                " to ".join(_figure(end, signed=True) for end in each.interval or ()) or MISSING,
                each.verdict,
            ]
            for name, each in contrast.rows
        ]
        yield _table(["", "tasks", f"A: {labels[0]}", f"B: {labels[1]}", "B − A", "95% interval", "verdict"], rows)
        yield f"{contrast.flip_counts}."
    yield _list(f"Warning: {inline(warning)}" for warning in contrast.warnings)


def _alone(side: Side) -> Iterator[str]:
    yield (
        f"One evaluation, with nothing to compare it with: {batch_label(side.batch)}, {count(len(side.rows), 'task')}."
    )
    shown = "sources/[^/]+/(reward|success|unscored|components/.*)" if source_names([side.batch]) else "components/.*"
    wanted = [name for name in side.batch.metrics if re.fullmatch(f"reward|unscored|{shown}", name, re.DOTALL)]
    yield _table(["", "mean"], ([cell(name), _figure(side.batch.metrics[name])] for name in wanted))


def _results(facts: ReportFacts) -> Iterator[str]:
    yield "## Before and after"
    if not facts.splits:
        yield "No held-out episodes are recorded, so this run cannot show whether the model got better."
    elif {"sft", "train"} <= facts.spent.keys():
        yield "The model before is the one that SFT made, so this is what GRPO added."
    if any(batch.phase != "train" and "guided/reward" in batch.metrics for batch in facts.run.batches()):
        yield "Held-out episodes were given hints, so these results do not measure the model alone."
    for split, each in facts.splits.items():
        yield f"### Split {inline(split)}"
        yield from _contrast(each) if isinstance(each, Contrast) else _alone(each)
    if len(train := facts.curves.get("reward", {}).get("train", [])) > 1:
        span = max(1, len(train) // 4)
        first, last = (_figure(fmean(y for _, y in part)) for part in (train[:span], train[-span:]))
        yield f"### Split {inline('train')}"
        steps = count(span, "step") if span > 1 else "step"
        yield (
            f"The mean reward was {first} over the first {steps} and {last} over the last. "
            "Those were other tasks, so this is not a paired result."
        )
        recorded = {name for batch in facts.run.batches() if batch.phase == "train" for name in batch.metrics}
        yield from (words for name, words in _MECHANISMS.items() if name in recorded)


def _sources(facts: ReportFacts) -> Iterator[str]:
    batches = [batch for batch in facts.run.batches() if batch.complete and not batch.abandoned]
    steps = [batch for batch in batches if batch.phase == "train"]
    if not (total := sum(step.episodes for step in steps)) or not (names := source_names(batches)):
        return
    rows = []
    for name in names:
        own = [each for step in steps if (each := batch_of_source(step, name)).episodes]
        rewards = [reward for each in own if (reward := each.metrics.get("reward")) is not None]
        span = max(1, len(rewards) // 4)
        ends = [_figure(fmean(part) if part else None) for part in (rewards[:span], rewards[-span:])]
        rows.append([cell(name), f"{sum(each.episodes for each in own) / total:.0%}" if own else "held out", *ends])
    yield "## Sources"
    yield _table(["source", "share of the training episodes", "reward in the first steps", "in the last"], rows)


def _checks(facts: ReportFacts) -> Iterator[str]:
    yield "## Acceptance checks"
    if facts.episodes_read < facts.episodes:
        yield f"{facts.episodes_read:,} of {facts.episodes:,} episodes were read back. `lwb report` reads them all."
    yield _table(["check", "result", ""], ([each.name, _STATUS[each.status], each.message] for each in facts.checks))
    yield _list(f"{each.name}: {inline(detail)}" for each in facts.checks for detail in each.details)


def _alerts(facts: ReportFacts) -> Iterator[str]:
    yield "## Alerts"
    standing = {alert.name for alert in facts.status.alerts}
    lines = [
        f"{inline(each.name)}{', since cleared' * (each.name not in standing)}: {inline(each.message)}"
        for each in facts.alerts
    ]
    yield _list(lines) or "No alert was raised."


def _spent(facts: ReportFacts) -> Iterator[str]:
    yield "## Time and tokens"
    yield _list(f"Cost: {inline(line)}" for line in cost_lines(facts.status.cost))
    yield f"The run took {duration(round(facts.seconds))}, with loading and saving." if facts.seconds else ""
    rows = [
        [
            *(phase, f"{each.batches:,}", f"{each.episodes:,}", duration(each.seconds) if each.seconds else MISSING),
            "about " * each.estimated + f"{each.sampled_tokens:,}" if each.sampled_tokens else MISSING,
            f"{each.trained_tokens:,}" if each.trained_tokens else MISSING,
        ]
        for phase, each in facts.spent.items()
    ]
    heading = ["phase", "batches", "episodes", "time", "sampled tokens", "trained tokens"]
    yield _table(heading, rows) if rows else "No batch was started."


def _timeline(facts: ReportFacts) -> Iterator[str]:
    if not (steps := time_use.timed_steps(facts.run.batches())):
        return
    yield "## Where the time went"
    shown = {step.step: time_use.time_use([step]) for step in evenly(steps, _TIMELINE_STEPS)}
    mean = time_use.time_use(steps)
    unit = max(sum(seconds.values()) for seconds in shown.values()) / _TIMELINE_CELLS
    bars = (f"step {step:>4} {''.join(part for _, part in time_use.bar(each, unit))}" for step, each in shown.items())
    yield block("\n".join(bars))
    total, marks = sum(mean.values()), time_use.MARKS
    rows = ([inline(marks[use]), use, duration(each), f"{each / total:.0%}"] for use, each in mean.items())
    yield _table(["", "the samplers' time", "in a mean step", "share"], rows)
    yield time_use.rates_text(steps)
    worst = sorted((each for step in steps for each in step.stragglers), key=lambda each: -each.held_up)[:_STRAGGLERS]
    if worst:
        yield "The samplers waited longest for these episodes:"
        yield _list(inline(time_use.straggler_text(each)) for each in worst)
    if estimates := time_use.latest_estimates(steps):
        yield "Estimated by replaying the latest steps' timings:"
        yield _list(inline(time_use.estimate_text(each)) for each in estimates)


def _provenance(facts: ReportFacts) -> Iterator[str]:
    if facts.attempts:
        yield "## Versions and hashes"
        columns = [
            each.versions
            | {"reward version": each.reward_version, "config, SHA-256": each.config_hash}
            | {f"{split} tasks, SHA-256": digest for split, digest in each.task_hashes.items()}
            for each in facts.attempts
        ]
        names = dict.fromkeys(name for column in columns for name in column)
        rows = ([cell(name), *(cell(each[name]) if name in each else MISSING for each in columns)] for name in names)
        yield _table(["", *(f"attempt {each.attempt}" for each in facts.attempts)], rows)
    if facts.reproduce:
        yield from ("## To reproduce it", block("\n".join(facts.reproduce), "sh"))
        if len({each.config_hash for each in facts.attempts}) > 1:
            yield "That is the last attempt's config. Earlier steps ran with the others in `attempts/`."
        yield (
            "The task files and the reward's code must match the hashes above. "
            "Different hardware samples different tokens."
        )
    if facts.run.lacks:
        yield from ("## What this format does not record", _list(map(inline, facts.run.lacks)))


def markdown(facts: ReportFacts, charts: Sequence[str]) -> str:
    blocks = [*_headline(facts), *opening(facts.explanation), *_results(facts), *_sources(facts), *_checks(facts)]
    if charts:
        blocks += ["## Curves", "\n".join(f"![{name}]({layout.CHARTS}/{name}.svg)" for name in charts)]
    blocks += [*_alerts(facts), *_spent(facts), *_timeline(facts), *_provenance(facts)]
    first = next((each for each in facts.splits.values() if isinstance(each, Contrast)), None)
    if first and (examples := list(_examples(first))):
        blocks += ["## Some tasks whose result changed", *examples]
    return "\n\n".join(filter(None, blocks)) + "\n"

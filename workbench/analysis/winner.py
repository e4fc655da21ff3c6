"""Whether the table of many runs has a winner, and what could make it mislead."""

from collections.abc import Iterator
from statistics import fmean

from workbench.analysis.experiment_rows import SEED, RunResult, SettingResult, row_label, side_scores
from workbench.analysis.paired import change
from workbench.analysis.seeds import difference_over_seeds
from workbench.analysis.settings import sampling
from workbench.runs.records import ACTIVE_STATES


def _has_other_tasks(results: list[RunResult], split: str) -> bool:
    """The same id may then stand for another task."""
    return len({each.sides[split].task_hash for each in results if split in each.sides} - {None}) > 1


def _ranking_split(tasks: dict[str, list[str]]) -> str:
    return "validation" if tasks.get("validation") else "test"


def verdict_on(rows: list[SettingResult], keys: dict[str, str], tasks: dict[str, list[str]]) -> tuple[bool, str]:
    """Whether the first row wins, and why. It must beat each other row, so a lucky one out of many does not."""
    results = [each for row in rows for each in row.runs]
    if waiting := sum(each.status.state in ACTIVE_STATES for each in results):
        return False, f"No winner yet: {waiting} of the runs {'has' if waiting == 1 else 'have'} not finished."
    if len(rows) == 1:
        return False, "There is no winner to choose, because the runs differ only in their seed."
    split = _ranking_split(tasks)
    ranked = [row for row in rows if split in row.means]
    if not ranked:
        return False, "No winner: the runs have no scored held-out tasks in common."
    best, name = ranked[0], row_label(ranked[0], keys)
    if len(ranked) > 1 and not change(ranked[1].means[split].mean, best.means[split].mean):
        return False, f"No winner: {name} and {row_label(ranked[1], keys)} have the same score on the {split} tasks."
    if split == "test":
        return False, (
            f"No winner: the runs have no validation tasks. {name} is highest on the test tasks, but choosing on those "
            "makes its score too high. Set tasks.validation or tasks.validation_size."
        )
    if _has_other_tasks(results, split):
        return (
            False,
            "No winner: the runs' validation tasks come from different files, so their scores are not comparable.",
        )
    if missing := sum(each.is_missing for each in results):
        return False, (
            f"No winner: {name} leads among the finished runs, but {missing} of the runs did not finish and might have "
            "changed that. Resume them, or compare without them."
        )
    if any(each.status.is_behind for each in best.runs):
        return False, f"No winner: {name} leads, but only because its worse seeds were stopped early."
    rivals = [row for row in ranked[1:] if not any(each.status.is_behind for each in row.runs)]
    if not rivals:
        return True, f"Winner on validation: {name}. The other settings were stopped early, as clearly behind."
    leads = [(difference_over_seeds(row.scores(split), best.scores(split), tasks[split]), row) for row in rivals]
    if any(lead.interval is None for lead, _ in leads):
        return False, f"No winner: {name} leads, but a setting with one seed may have been lucky or unlucky. Add seeds."
    lead, rival = min(leads, key=lambda each: each[0].interval or ())
    assert lead.interval
    margin = f"{lead.mean:+.3f} ({lead.interval[0]:+.3f} to {lead.interval[1]:+.3f}) over {row_label(rival, keys)}"
    if lead.interval[0] > 0:
        return True, f"Winner on validation: {name}, by {margin}."
    return False, f"No winner: {name} leads on validation by {margin}, which may be chance."


def _solved(row: SettingResult, split: str, tasks: list[str]) -> float | None:
    seeds = [side_scores(each.sides[split], "solved") for each in row.runs if split in each.scores]
    shares = [seed[task] for seed in seeds for task in tasks if task in seed]
    return fmean(shares) if shares else None


def partial_credit(rows: list[SettingResult], keys: dict[str, str], tasks: dict[str, list[str]]) -> Iterator[str]:
    """Warns where the highest reward does not mean the most tasks solved."""
    split = _ranking_split(tasks)
    solved = [(share, row) for row in rows if (share := _solved(row, split, tasks[split])) is not None]
    if not solved or solved[0][1] is not rows[0]:
        return
    most, row = max(solved, key=lambda each: each[0])
    if not most and any(each.means[split].mean > 0 for _, each in solved):
        yield f"No run solved a {split} task, so these rewards are only partial credit."
    elif change(solved[0][0], most):
        yield (
            f"{row_label(row, keys)} solves {most:.1%} of the {split} tasks, and the first row only "
            f"{solved[0][0]:.1%}. `lwb compare --metric solved` ranks by that."
        )


def warnings_on(rows: list[SettingResult], tasks: dict[str, list[str]]) -> Iterator[str]:
    results = [each for row in rows for each in row.runs if each.scores]
    for split, shared in tasks.items():
        if left_out := len({task for each in results for task in each.scores.get(split, ())}) - len(shared):
            yield f"{left_out:,} {split} tasks are left out, because not every run has scored them."
        if _has_other_tasks(results, split):
            yield f"The files of the {split} tasks differ, so the same id may stand for another task."
    sides = [side for each in results for side in each.sides.values()]
    if unscored := sum(side.step.size - sum(map(len, side.rows.values())) for side in sides):
        yield f"{unscored:,} of the {sum(side.step.size for side in sides):,} episodes are unscored, and left out."
    drawn = [sampling(each.run, each.settings) for each in results]
    if names := [name for name in (drawn[0] if drawn else ()) if len({each.get(name) for each in drawn}) > 1]:
        yield f"The evaluations differ in {', '.join(names)}, which can change a score without any training."
    seeds = (
        [each.settings.get(SEED) for each in row.runs if each.scores and not each.run.info.evaluation] for row in rows
    )
    if any(None not in own and len(set(own)) < len(own) for own in seeds):
        yield "Some runs have the same settings and the same seed, so the interval is too narrow."

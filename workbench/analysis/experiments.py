"""Many runs in one table: those that differ only in their seed share a row, and validation picks the winner."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePath
from statistics import fmean
from typing import Any

from workbench.analysis.browse.catalog import Catalog
from workbench.analysis.experiment_rows import SEED, SPLITS, RunResult, SettingResult, row_label, side_scores
from workbench.analysis.seeds import SeedMean, mean_over_seeds, shared_tasks
from workbench.analysis.settings import Settings, differing_keys, settings_of, short_keys
from workbench.analysis.sides import Side, sides_of
from workbench.analysis.winner import partial_credit, verdict_on, warnings_on
from workbench.base.errors import InputError, suggest
from workbench.runs.records import ACTIVE_STATES, Status
from workbench.runs.run import Run

_REWARD_VERSION = "reward.code_version"
_TASKS_KEY = re.compile(r"(sources\.[^.]*\.)?tasks\..*")
_REWARD_KEY = re.compile(r"(sources\.[^.]*\.)?reward\..*")


def experiment_settings(run: Run) -> Settings:
    """Its config, and the weights that it started from or evaluated."""
    info, more = run.info, {}
    if info.parent:
        # The runs of one config share their name, and those of two sweeps the name of their folder.
        more["from"] = f"{'/'.join(PurePath(info.parent.location).parts[-2:]).removeprefix('runs/')}:{info.parent.step}"
    if info.evaluation and info.evaluation.checkpoint:
        more["checkpoint"] = info.evaluation.checkpoint
    return {**settings_of(run), **more}


def default_metric(settings: Sequence[Settings]) -> str:
    """Rewards that are made up differently cannot be compared."""
    return "solved" if any(map(_REWARD_KEY.fullmatch, differing_keys(settings))) else "reward"


@dataclass(frozen=True)
class ExperimentTable:
    metric: str
    keys: dict[str, str]
    """The settings that differ, each with a short name."""
    rows: list[SettingResult]
    """The best on validation first."""
    tasks: dict[str, int]
    """By split, how many all the runs have scored."""
    winner: SettingResult | None
    verdict: str
    warnings: list[str]

    def label(self, row: SettingResult) -> str:
        return row_label(row, self.keys)

    def as_json(self) -> dict[str, Any]:
        """A setting's value is a string of JSON, as in the `config` of a paired comparison."""

        def of_run(result: RunResult, row: SettingResult) -> dict[str, Any]:
            seed, run = result.settings.get(SEED, ""), result.run
            facts = {"name": run.info.name, "location": run.files.location, "state": result.status.state}
            facts |= {"step": result.status.step, "seed": int(seed) if seed.isdecimal() else None}  # type: ignore[dict-item]
            means = {split: fmean(each.values()) if (each := result.scores.get(split)) else None for split in SPLITS}
            return {**facts, "settings": row.settings, **means}

        def of_row(row: SettingResult) -> dict[str, Any]:
            means = {split: asdict(row.means[split]) if split in row.means else None for split in SPLITS}
            return {"settings": row.settings, "seeds": row.seeds, **means, "winner": row is self.winner}

        return {
            "metric": self.metric,
            "runs": [of_run(result, row) for row in self.rows for result in row.runs],
            "settings": list(map(of_row, self.rows)),
            "tasks": self.tasks,
            "winner": self.winner.settings if self.winner else None,
            "verdict": self.verdict,
            "warnings": self.warnings,
        }


def _final_sides(run: Run, status: Status) -> dict[str, Side]:
    """A run that has not finished is left out, because fewer steps would count against its settings."""
    if status.state in (*ACTIVE_STATES, "stopped", "failed") or (status.state == "lost" and status.supervisor):
        return {}
    sides = [side for side in sides_of(Catalog(run)) if side.batch.complete and side.batch.phase != "before"]
    last = {side.batch.phase: side for side in sides}
    return {side.split: side for side in sorted(last.values(), key=lambda side: side.batch.step)}


def _recorded_versions(run: Run) -> dict[str, str]:
    """What a config does not say: the reward's code and the content of the task files."""
    details = next((event.details for event in reversed(run.events()) if event.kind == "started"), {})
    hashes = json.dumps(details.get("task_hashes"), sort_keys=True).encode()
    found = {
        _REWARD_VERSION: str(details.get("reward_version"))[:8],
        "task_files": hashlib.sha256(hashes).hexdigest()[:8],
    }
    return found if details else {}


def _with_versions(runs: list[Run]) -> list[Settings]:
    """A version becomes a setting only where the configs do not explain that it differs."""
    settings, versions = list(map(experiment_settings, runs)), list(map(_recorded_versions, runs))
    keys = [key for key in differing_keys(settings) if key != SEED]
    for name, explains in ((_REWARD_VERSION, _REWARD_KEY), ("task_files", _TASKS_KEY)):
        seen: dict[tuple[str | None, ...], set[str]] = defaultdict(set)
        for own, version in zip(settings, versions, strict=True):
            seen[tuple(own.get(key) for key in keys if explains.fullmatch(key))].update(
                filter(None, [version.get(name)])
            )
        if any(len(values) > 1 for values in seen.values()):
            settings = [
                {**own, name: version.get(name, "unset")} for own, version in zip(settings, versions, strict=True)
            ]
    return settings


def experiment_table(runs: Iterable[Run], metric: str | None = None) -> ExperimentTable:
    """Without `metric` it is the reward, or whether a task was solved where the runs' rewards differ."""
    settings = _with_versions(runs := list(runs))
    metric, keys = metric or default_metric(settings), [key for key in differing_keys(settings) if key != SEED]
    groups: dict[tuple[str, ...], list[RunResult]] = {}
    known: set[str] = set()
    for run, own in zip(runs, settings, strict=True):
        sides = _final_sides(run, status := run.status())
        known.update(name for side in sides.values() for name in ("reward", "solved", *side.step.index.scores))
        scores = {split: found for split, side in sides.items() if (found := side_scores(side, metric))}
        group = groups.setdefault(tuple(own.get(key, "unset") for key in keys), [])
        group.append(RunResult(run, status, own, {split: scores[split] for split in SPLITS if split in scores}, sides))
    if known and metric not in known:
        raise InputError(f"--metric {metric}: the runs have no such score. {suggest(metric, sorted(known))}")
    results = [each for group in groups.values() for each in group]
    tasks = {split: shared_tasks([each.scores[split] for each in results if split in each.scores]) for split in SPLITS}
    rows = [SettingResult(dict(zip(keys, values, strict=True)), group, {}) for values, group in groups.items()]
    for row in rows:
        for split in SPLITS:
            if tasks[split] and (scored := row.scores(split)):
                row.means[split] = mean_over_seeds(scored, tasks[split])
    rows.sort(
        key=lambda row: [(split not in row.means, -row.means.get(split, SeedMean(0, None)).mean) for split in SPLITS]
    )
    wins, verdict = verdict_on(rows, named := short_keys(keys), tasks)
    counts = {split: len(shared) for split, shared in tasks.items() if shared}
    warnings = [*(partial_credit(rows, named, tasks) if metric == "reward" else ()), *warnings_on(rows, tasks)]
    if default_metric(settings) == "solved":
        also = (
            "Check that solved means the same in each." if metric == "solved" else "Their figures do not mean the same."
        )
        warnings.insert(0, f"The runs have different rewards. {also}")
    return ExperimentTable(metric, named, rows, counts, rows[0] if wins else None, verdict, warnings)


def mean_text(mean: SeedMean | None) -> str:
    if mean is None:
        return "–"
    return f"{mean.mean:.3f}" + (f" ± {mean.interval[1] - mean.mean:.3f}" if mean.interval else "")


def table_cells(table: ExperimentTable) -> list[list[str]]:
    """The heading, then each row. The first column marks the winner, and the last names the runs that do not count."""
    rows = [["", *table.keys.values(), "seeds", *table.tasks, ""]]
    for row in table.rows:
        means = [mean_text(row.means.get(split)) for split in table.tasks]
        mark = "*" if row is table.winner else ""
        rows.append([mark, *row.settings.values(), str(row.seeds), *means, row.unfinished])
    return rows


def table_caption(table: ExperimentTable) -> str:
    if not table.tasks:
        return "Figures appear when runs have finished and were tested on the same held-out tasks."
    tasks = " and ".join(f"{count:,} {split}" for split, count in table.tasks.items())
    what = "share solved" if table.metric == "solved" else table.metric
    has_interval = any(mean.interval for row in table.rows for mean in row.means.values())
    interval = " ± is a 95% interval over seeds and tasks." if has_interval else ""
    return f"The mean {what} over seeds, on {tasks} tasks.{interval}"

"""Explains a run, source by source. The result is kept until the run has more episodes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from rewards.files import replace_file
from workbench.analysis.browse.catalog import Catalog
from workbench.base.log import logged
from workbench.explain.findings import Behaviour, Explanation
from workbench.explain.reading import OnProgress, ReadingBudget
from workbench.runs.checkpoints import complete_checkpoints
from workbench.runs.folder import RunFolder
from workbench.runs.run import Run
from workbench.runs.sources import of_source, sources_of

WHOLE, QUICK = ReadingBudget(episodes=120_000, megabytes=300), ReadingBudget(episodes=10_000, megabytes=30)
"""Beyond these, it reads an even sample of the groups. The smaller is for another machine, and for a run's own end."""
_REVISION = 2
"""Raise it when the findings would differ, so that kept ones are not used."""


def _cache_file(run: Run, budget: ReadingBudget, given: Mapping[str, str] | None) -> Path:
    batches = [[each.name, each.episodes, each.complete, each.abandoned, each.finished] for each in run.batches()]
    which = [_REVISION, run.files.location, getattr(run, "source", None), vars(budget), given]
    name, state = (
        hashlib.sha256(json.dumps(each).encode()).hexdigest()[:16] for each in (which, [run.info.created, batches])
    )
    return user_cache_path("lightning-workbench") / "explained" / f"{name}-{state}.json"


def _saved_behaviours(run: Run) -> dict[str, str]:
    from workbench.lab.recording import recorded_project

    project = recorded_project(run)
    return {name: each.where for name, each in project.config.behaviours.items()} if project else {}


def _worked_out(run: Run, budget: ReadingBudget, given: Mapping[str, str] | None, progress: OnProgress) -> Explanation:
    from workbench.explain.mining import in_order, mine

    names: list[str | None] = [*sources_of(run)] or [None]
    share, parts = ReadingBudget(budget.episodes // len(names), budget.megabytes // len(names) or 1), []
    asked, whole = _saved_behaviours(run) if given is None else given, Catalog(run)
    for number, name in enumerate(names):

        def tell(done: float, before: int = number) -> None:
            progress((before + done) / len(names))

        catalog = Catalog(of_source(run, name, has_whole_ids=True), names_from=whole)
        parts.append(mine(catalog, share, asked, tell, unasked=given is None, sources=len(names)))
    found = [each for part in parts for each in part.behaviours]
    has_steps = any(part.has_steps for part in parts)
    return Explanation(
        behaviours=in_order([each for each in found if each.episodes or not each.source] or found[:1]),
        episodes=sum(part.episodes for part in parts),
        episodes_read=sum(part.episodes_read for part in parts),
        candidates=sum(part.candidates for part in parts),
        notes=list(dict.fromkeys(note for part in parts if part.has_steps or not has_steps for note in part.notes)),
        has_steps=has_steps,
        failed=parts[0].failed,
    )


def add_checkpoints(run: Run, behaviours: list[Behaviour]) -> None:
    """The episodes of step N come from the weights after step N − 1 at the latest, which so already have it."""
    if isinstance(run, RunFolder) and any(each.onset is not None for each in behaviours):
        saved = [0, *complete_checkpoints(run)]
        for each in behaviours:
            each.checkpoint = max((step for step in saved if step < each.onset - 1), default=0) if each.onset else None


def explain(
    run: Run,
    given: Mapping[str, str] | None = None,
    progress: OnProgress = lambda _: None,
    budget: ReadingBudget | None = None,
) -> Explanation:
    """With `given`, which has filters by their names, only those are measured."""
    budget = budget or (QUICK if run.files.link else WHOLE)
    # Bookmarks and notes change without the run, and a filter may ask for them.
    is_kept, file, found = given is None and run.progress() is None, _cache_file(run, budget, given), None
    if is_kept and file.is_file():
        with logged(OSError, msgspec.DecodeError):
            found = msgspec.json.decode(file.read_bytes(), type=Explanation)
    if found is None:
        found = _worked_out(run, budget, given, progress)
        with logged(OSError, UnicodeError):
            if is_kept:
                file.parent.mkdir(parents=True, exist_ok=True)
                for older in file.parent.glob(f"{file.name.partition('-')[0]}-*.json"):
                    older.unlink()
                replace_file(file, msgspec.json.encode(found))
    add_checkpoints(run, found.behaviours)
    return found

"""A run's report as one HTML page."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from markupsafe import Markup

from widgets.lines import count, number
from workbench.analysis.browse.catalog import Catalog, Opened, batch_label
from workbench.analysis.browse.entries import as_text, entries
from workbench.analysis.browse.filters import parse, quote
from workbench.analysis.browse.marks import Marks
from workbench.analysis.browse.search import Search
from workbench.analysis.browse.sums import contribution
from workbench.analysis.contrast import Contrast
from workbench.analysis.curves import joined_curves, parent_curves
from workbench.analysis.settings import settings_of
from workbench.analysis.sides import Side
from workbench.base.errors import WorkbenchError
from workbench.base.log import logged
from workbench.explain import wording
from workbench.report.charts import charts
from workbench.report.facts import ReportFacts
from workbench.report.rendering import render
from workbench.runs.cost import cost_lines
from workbench.runs.records import Episode
from workbench.runs.run import Run

MAX_EPISODES = 50
_FLIPS, _BEHAVIOURS, _MAX_CHARACTERS, _MAX_MESSAGES = 2, 5, 8000, 200
_SHARED_SETTING = re.compile(
    r"model|(training|evaluation|sft)\.\w+|(sources\..*\.)?reward\.components\..*\.(scorer|weight)"
)
"""The others can hold addresses and commands."""

Chosen = tuple[str, Opened]
"""An episode, and why it is on the page."""


def matching(run: Run, where: str) -> list[Chosen]:
    """Raises InputError for a bad filter."""
    catalog, marks = Catalog(run), Marks(run).load()
    found = islice(
        Search(catalog, parse(where, catalog.components(), catalog.columns()), marks).episodes(), MAX_EPISODES
    )
    return [(marks.of(each.step.batch).get(each.episode.id, ""), each) for each in found]


def _examples(facts: ReportFacts, contrasts: list[tuple[str, Contrast]]) -> Iterator[Chosen]:
    """The user's bookmarks, tasks that got better and worse, and an episode of each behaviour."""
    yield from ((note or "Bookmarked", each) for note, each in matching(facts.run, "bookmarked=yes"))
    for _, contrast in contrasts[:1]:
        for rose in (True, False):
            for flip in [each for each in contrast.flips if (each.b > each.a) == rose][:_FLIPS]:
                with logged(WorkbenchError):
                    why = "A task that got better" if rose else "A task that got worse"
                    yield from [(why, each) for each in contrast.episodes(flip.task_id)]
    for behaviour in facts.explanation.behaviours[:_BEHAVIOURS]:
        for example in behaviour.examples[:1]:
            with logged(WorkbenchError):
                found = matching(facts.run, f"step={example.step} id={quote(example.id)}")
                yield from [(wording.title(behaviour), each) for _, each in found[:1]]


def _clipped(text: str) -> str:
    if len(text) <= _MAX_CHARACTERS:
        return text
    half = _MAX_CHARACTERS // 2
    return f"{text[:half]}\n… {len(text) - 2 * half:,} characters are left out …\n{text[-half:]}"


def _told(episode: Episode) -> list[tuple[str, str, bool]]:
    told = [(each.label, "(an image)" if each.kind == "image" else each.text, each.policy) for each in entries(episode)]
    if (more := len(told) - _MAX_MESSAGES) > 0:
        told[_MAX_MESSAGES // 2 : -_MAX_MESSAGES // 2] = [("…", f"{count(more, 'message')} are left out.", False)]
    rest = {"reference": episode.reference, "error": episode.error}
    return told + [(name, as_text(value), False) for name, value in rest.items() if value is not None]


def html_page(facts: ReportFacts, chosen: list[Chosen] | None = None) -> str:
    run = facts.run
    contrasts = [(split, each) for split, each in facts.splits.items() if isinstance(each, Contrast) and each.rows]
    if chosen is None:
        chosen = list(islice(_examples(facts, contrasts), MAX_EPISODES)) or matching(run, "sort=-step")[:5]
    return render(
        "page.html",
        name=run.info.name,
        facts=facts,
        info=run.info,
        status=facts.status,
        explanation=facts.explanation,
        contrasts=contrasts,
        alone=[(split, each) for split, each in facts.splits.items() if isinstance(each, Side)],
        # `charts` escapes the only text that is not its own.
        charts=[Markup(svg) for svg in charts(joined_curves(parent_curves(run), facts.curves)).values()],
        episodes=[(why, opened, _told(opened.episode)) for why, opened in chosen],
        settings=[(key, value) for key, value in settings_of(run).items() if _SHARED_SETTING.fullmatch(key)],
        cost=cost_lines(facts.status.cost),
        verdicts={"ok": "passed", "fail": "failed", "skipped": "not checked"},
        figure=partial(number, places=3),
        **{"count": count, "batch_label": batch_label, "contribution": contribution},
        **{"clipped": _clipped, "wording": wording},
    )

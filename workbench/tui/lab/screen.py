from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.widgets import TextArea

from widgets.lines import count
from workbench.analysis.browse.catalog import Catalog, Opened
from workbench.base.errors import InputError
from workbench.lab import consent
from workbench.lab.cases import cases_path
from workbench.lab.draft import RewardDraft
from workbench.lab.rescoring import Rescoring
from workbench.lab.submission import retyped
from workbench.tui.actions import bindings
from workbench.tui.lab import auditing, cases, probing, sources, trying, whatif
from workbench.tui.lab.editor import Editor
from workbench.tui.lab.panes import TABS, LabPanes
from workbench.tui.lab.view import Bench, Message, ScoredResponse, View, failure
from workbench.tui.navigation import screen
from workbench.tui.page import Page

_NEEDS_A_RUN = "This needs a run. Make one with `lwb run` or `lwb eval`, open it, and press r."
_RESCORING_TABS = ("Audit", "What if")


class Lab(Page):
    SCOPE = "reward lab"
    BINDINGS = bindings(SCOPE)
    CSS_PATH = "lab.tcss"
    AUTO_FOCUS = ""
    POLL_SECONDS = 0.5
    HELP_TEXT = (
        "Tab moves between the panes. When you save the config or the reward's code, the lab scores again. "
        "It never changes the run."
    )

    def __init__(
        self,
        catalog: Catalog | None,
        opened: Opened | None = None,
        config: Path | None = None,
        source: str | None = None,
        settings: Sequence[str] = (),
    ) -> None:
        """On a run, on one of its episodes, or on a config without a run. `settings` are edits to start with."""
        super().__init__()
        self._settings = settings
        self.catalog, self._config = catalog, config
        self._source = opened.episode.source if opened else source
        if catalog:
            catalog.run.want_episodes()
            self.link = catalog.run.files.link
        self._reading: sources.LoadedBench | None = None
        self._subject = trying.of_episode(opened) if opened else None
        self._rescoring: Rescoring | None = None
        self._asked: dict[str, tuple[object, ...]] = {}
        """What each tab's view was built from."""
        self.editor = Editor(self, self._use)
        # Another trainer's run has no scorers to try.
        tab = "Probe" if catalog is None else "Try" if opened and not catalog.run.lacks else "Audit"
        reading = (
            f"Reading the episodes and the reward of {catalog.run.info.name}…" if catalog else f"Reading {config}…"
        )
        self.panes = LabPanes(self, self.editor.rows, "What if" if settings else tab, reading)

    def body(self) -> ComposeResult:
        yield from self.panes.widgets()
        self.call_after_refresh(self._switch, self.panes.tab)

    @property
    def bench(self) -> Bench:
        assert self._reading
        return self._reading.bench

    @property
    def _sources(self) -> list[str]:
        return list(self.catalog.run.info.sources if self.catalog else self.bench.draft.sources)

    def action_source(self) -> None:
        names, now = self._sources, self.bench.draft.source
        following = names[(names.index(now) + 1) % len(names)] if now in names else names[0]
        switch = partial(self.app.switch_screen, Lab(self.catalog, None, self._config, following))
        if self.bench.draft.edits:
            self.confirm("Discard the edits that you have not written to the config?", switch)
        else:
            switch()

    def above(self) -> Any:
        return screen("runs")

    def can(self, action: str) -> bool:
        if action in ("back", "quit", "help"):
            return action == "back" or not self.panes.typing
        if self._reading is None or self.panes.typing:
            return False
        view, draft = self.panes.view, self.bench.draft
        return {
            "allow": bool(view is not None and view.held),
            "deeper": bool(view) or (isinstance(view, trying.Tried) and view.subject.opened is not None),
            "write": bool(draft.edits and draft.path),
            "edit": bool(draft.path or draft.folder),
            "add": draft.project is not None,
            "source": len(self._sources) > 1,
            "undo": bool(draft.edits),
            "everything": self.panes.tab == "What if" and self.catalog is not None and draft.project is not None,
            "type": isinstance(view, trying.Tried | probing.Probed),
            **dict.fromkeys(("episode", "save_case"), isinstance(view, trying.Tried)),
        }.get(action, True)

    def poll(self) -> None:
        last = self._reading

        def read(reading: sources.LoadedBench | None) -> None:
            # An edit made meanwhile wins, and the next poll sees the files again.
            if reading and reading is not last and self._reading is last:
                self._take(reading)

        work = (
            partial(sources.again, last) if last else partial(sources.first, self.catalog, self._config, self._source)
        )
        self.fetch("poll", work, read, self.panes.fail_to_read)
        self._show_heading()

    def on_resize(self) -> None:
        # The screen gets its class for the new width after this handler.
        self.call_after_refresh(self.panes.fit)

    def selected_term(self) -> str:
        return self.panes.tab

    def on_unmount(self) -> None:
        if self._rescoring:
            self._rescoring.cancelled = True

    def _take(self, reading: sources.LoadedBench) -> None:
        settings, self._settings = self._settings, ()
        try:
            if settings:
                draft = reduce(RewardDraft.with_setting, settings, reading.bench.draft)
                reading = replace(reading, bench=replace(reading.bench, draft=draft))
        except InputError as error:
            self.complain(str(error))
        self._reading = reading
        self.panes.warn(reading.problem)
        self.editor.show(reading.bench)
        self.panes.show_components(self.editor.height)
        self._update()

    def _use(self, draft: RewardDraft) -> None:
        assert self._reading
        self._take(replace(self._reading, bench=replace(self.bench, draft=draft)))

    def _show_heading(self) -> None:
        status = self.catalog.run.info.name if self.catalog else ""
        if self._reading and self.bench.draft.source:
            status = f"source {self.bench.draft.source}"
        if self._reading is None or self.lanes.busy(self.panes.tab):
            done = self._rescoring.done if self._rescoring and self.panes.tab in _RESCORING_TABS else 0
            status = f"{count(done, 'episode')} scored…" if done else "working…"
        self.panes.show_heading(status)
        self.show_keys()

    def _rescored(self, view: Callable[[Bench, Rescoring], View], bench: Bench, everything: bool) -> View:
        assert bench.recording
        self._rescoring = rescoring = Rescoring(bench.recording, bench.draft, self._rescoring, everything)
        return view(bench, rescoring)

    def _cancel_rescoring(self, tab: str) -> None:
        """The tabs share one re-scoring, so that no scorer runs twice. One that was cut short is built again."""
        if self._rescoring:
            self._rescoring.cancelled = True
        for other in _RESCORING_TABS:
            view = self.panes.root(other)
            if other != tab and (self.lanes.busy(other) or (view is not None and view.held)):
                self._asked.pop(other, None)

    def _update(self, may_pay: bool = False, everything: bool = False) -> None:
        """Builds the view of the tab in front, unless it is up to date."""
        if self._reading is None:
            return
        tab, bench = self.panes.tab, replace(self.bench, may_pay=may_pay)
        inputs = (self._reading, self._subject if tab == "Try" else None)
        if may_pay or everything or self._asked.get(tab) != inputs:
            self._asked[tab] = inputs
            works: dict[str, Callable[[], View]] = {
                "Try": partial(trying.view, bench, self._subject),
                "Probe": partial(probing.view, bench),
                "Cases": partial(cases.view, bench),
            }
            if bench.recording:
                works["Audit"] = partial(self._rescored, auditing.view, bench, False)
                works["What if"] = partial(self._rescored, whatif.view, bench, everything)
            if tab in _RESCORING_TABS:
                self._cancel_rescoring(tab)
            work = works.get(tab, partial(Message, "No run", text=_NEEDS_A_RUN))
            built = partial(self._built, tab)
            self.fetch(tab, work, partial(built, everything), lambda why: built(False, failure(why)))
        self._show_heading()

    def _built(self, tab: str, everything: bool, view: View) -> None:
        if isinstance(view, trying.Tried) and self._subject is None:
            self._subject = view.subject
            self.panes.load(view.subject.submission.response)
        view.retry = partial(self._update, True, everything)
        self.panes.show(tab, view)
        self._show_heading()

    def _try(self, subject: ScoredResponse) -> None:
        self._subject = subject
        self._switch("Try")

    def _switch(self, tab: str) -> None:
        self.panes.switch(tab)
        if tab == "Try" and self._subject:
            self.panes.load(self._subject.submission.response)
        self._update()
        self._show_heading()

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        if self._subject and (text := self.panes.typed()) is not None:
            self._subject = replace(self._subject, submission=retyped(self._subject.submission, text), retyped=True)
            self._update()

    def on_rows_moved(self) -> None:
        self.panes.show_detail()

    async def on_rows_chosen(self) -> None:
        if self.can("deeper"):
            await self.action_deeper()

    def retreat(self) -> bool:
        return self.panes.retreat()

    def action_show(self, number: int) -> None:
        self._switch(TABS[number])

    def action_tab(self, direction: int) -> None:
        self._switch(TABS[(TABS.index(self.panes.tab) + direction) % len(TABS)])

    async def action_deeper(self) -> None:
        if self.focused is self.editor.rows:
            self.action_set()
        elif isinstance(target := self.panes.target(), View):
            self.panes.descend(target)
        elif isinstance(target, ScoredResponse):
            self._try(target)
        elif target and self.catalog:
            inspector = screen("inspector", self.catalog, target[0])
            await self.app.push_screen(inspector)
            inspector.navigator.go_to_step(*target)

    def action_component(self, direction: int) -> None:
        self.editor.rows.place(self.editor.rows.cursor + direction)

    def action_weight(self, direction: int) -> None:
        # What if answers faster than the audit, and shows before and after.
        if self.panes.tab == "Audit":
            self._switch("What if")
        self.editor.nudge(self.bench.draft, direction)

    def action_set(self) -> None:
        self.editor.ask(lambda: self.bench.draft)

    def action_add(self) -> None:
        self.editor.ask_to_add(lambda: self.bench.draft)

    def action_success(self) -> None:
        self._use(self.bench.draft.edited({("success",): self.editor.name}))

    def action_undo(self) -> None:
        self._use(replace(self.bench.draft, reward=self.bench.draft.saved, edits={}))

    def action_write(self) -> None:
        def written(draft: RewardDraft) -> None:
            self._use(draft)
            self.say(f"Wrote {draft.path}")

        self.fetch("write", self.bench.draft.write, written)

    def action_config(self) -> None:
        recording, source = self.bench.recording, self.bench.draft.source

        def read(name: str) -> sources.LoadedBench:
            if recording and not name:
                return sources.reading_of(RewardDraft.of_run(recording), recording)
            return sources.reading_of(RewardDraft.of_config(Path(name), source=source), recording)

        def answered(name: str) -> None:
            self.fetch("config", partial(read, name), self._take)

        advice = "a file with a reward: section" + ", or nothing for the run's own" * bool(recording)
        self.ask("Config", answered, advice=advice)

    def action_edit(self) -> None:
        draft = self.bench.draft
        try:
            self.editor.open(cases_path(draft.folder) if self.panes.tab == "Cases" else self.editor.file(draft))
        except InputError as error:
            self.complain(str(error))

    def action_allow(self) -> None:
        bench, view = self.bench, self.panes.view
        assert view is not None

        def allowed() -> None:
            if self.catalog and self._reading and not bench.trusted:
                self.fetch("trust", partial(consent.trust, self.catalog.run, bench.draft), lambda _: None)
                self._reading = replace(self._reading, bench=replace(self.bench, trusted=True))
            view.retry()

        risks = [] if bench.trusted else consent.risks(bench.draft, bench.draft.reward.components) or ["runs code"]
        risks += [f"up to {view.calls:,} paid calls"] * bool(view.calls)
        if risks:
            self.confirm(f"Allow? {'; '.join(risks)}.", allowed)
        else:
            allowed()

    def action_everything(self) -> None:
        self._update(everything=True)

    def action_type(self) -> None:
        if isinstance(probe := self.panes.target(), ScoredResponse):
            self._try(probe)
        self.panes.start_typing()

    def action_episode(self, direction: int) -> None:
        self.fetch("subject", partial(trying.neighbour, self.bench, self._subject, direction), self._try)

    def action_save_case(self) -> None:
        view, subject, folder = self.panes.view, self._subject, self.bench.draft.folder
        if isinstance(view, trying.Tried) and subject:
            source = (self.catalog.run, subject.opened) if self.catalog and subject.opened else None
            scores = {name: part.score for name, part in view.verdict.components.items()}
            cases.ask_for_case(self, subject.submission, scores, lambda: folder, source)

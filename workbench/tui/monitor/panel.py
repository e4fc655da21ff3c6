"""The tabs under the curve. Only the tab that is shown reads anything."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget

from widgets.label import Bar
from widgets.lines import Part
from widgets.reader import Reader
from widgets.rows import Rows
from widgets.sheet import Paragraph, Sheet
from workbench.browse.catalog import Catalog, batch_label
from workbench.runs import layout
from workbench.runs.records import ACTIVE_STATES, Batch
from workbench.tui.monitor import tabs
from workbench.tui.monitor.snapshot import Snapshot
from workbench.tui.page import Page

TABS = ("Live episodes", "Metrics", "Events", "Log", "Config")


class Panel(Widget):
    class Switched(Message):
        pass

    def __init__(self, page: Page, catalog: Catalog) -> None:
        super().__init__()
        self.tab = TABS[0]
        self._page, self._catalog = page, catalog
        self._bar, self._rows, self._reader = Bar(), Rows(), Reader()
        self._snapshot: Snapshot | None = None
        self._batch: Batch | None = None
        self._log: str | None = None
        self._logs: list[str] = []
        self._read: tuple[str, int] | None = None
        """The name and size of the file that the reader shows."""

    def compose(self) -> ComposeResult:
        self._reader.display = False
        yield from (self._bar, self._rows, self._reader)

    @property
    def metric(self) -> str:
        """The one to chart."""
        names = self._snapshot.metrics if self._snapshot else []
        return names[self._rows.cursor] if self.tab == "Metrics" and names else "reward"

    def show(self, snapshot: Snapshot, batch: Batch | None) -> None:
        status, before = snapshot.status, self._snapshot
        self._snapshot, self._batch = snapshot, batch
        ended = status.state not in ACTIVE_STATES and (before is None or before.status.state in ACTIVE_STATES)
        if ended and self.tab == "Live episodes":
            self._log = status.diagnosis.log if status.diagnosis else None
            self.switch("Log" if self._log else "Metrics")
        else:
            self._draw()

    def switch(self, tab: str) -> None:
        self.tab, self._read = tab, None
        self._page.lanes.cancel("tab")
        self._rows.display = tab in TABS[:2]
        self._reader.display = not self._rows.display
        self._rows.cursor = 0
        self._reader.show(Sheet())
        if not self._page.prompt.question:
            self.screen.set_focus(self._rows if self._rows.display else self._reader)
        self._draw()
        self.post_message(self.Switched())

    def next_log(self) -> None:
        if self._log in self._logs:
            self._log = self._logs[(self._logs.index(self._log) + 1) % len(self._logs)]
            self.switch("Log")

    def on_click(self, event: events.Click) -> None:
        end = 0
        for tab in TABS if event.widget is self._bar else ():
            end += len(tab) + 2
            if event.screen_x < end:
                self.switch(tab)
                break

    def _draw_bar(self) -> None:
        names: list[Part] = [(f"[{tab}]", "bold cyan") if tab == self.tab else f" {tab} " for tab in TABS]
        self._bar.show(names, [(f"{self._log} ", "dim")] if self.tab == "Log" and self._log else [])

    def _draw(self) -> None:
        self._draw_bar()
        if self._snapshot is None:
            return
        if self.tab == "Live episodes":
            self._rows.show(tabs.live_episodes(self._snapshot), empty="No episode is in flight.")
        elif self.tab == "Metrics":
            table = tabs.metrics(self._snapshot, self._batch, batch_label(self._batch) if self._batch else "")
            self._rows.show(table, empty="Metrics appear when the first step has finished.")
        # New text would move under the eyes of somebody who has scrolled back.
        elif self._read is None or (self._reader.sheet.following and not self._page.lanes.busy("tab")):
            self._page.fetch("tab", self._reading(), self._show_sheet, self._show_failure)

    def _reading(self) -> Callable[[], tuple[list[str], tuple[str, int], Sheet | None]]:
        run, tab, log, read = self._catalog.run, self.tab, self._log, self._read

        def work() -> tuple[list[str], tuple[str, int], Sheet | None]:
            if tab == "Config":
                return [], (layout.CONFIG, 0), tabs.config(run, self._catalog.run.lacks)
            logs = sorted(run.logs().values(), key=lambda name: "train" not in name) if tab == "Log" else []
            if tab == "Log" and not logs:
                return [], ("", 0), Sheet([Paragraph(["This run has no logs."])])
            name = layout.EVENTS if tab == "Events" else log if log in logs else logs[0]
            file = (name, run.files.size(name))
            if file == read:
                return logs, file, None
            return logs, file, tabs.log(run, *file) if logs else tabs.events(run.events())

        return work

    def _show_sheet(self, result: tuple[list[str], tuple[str, int], Sheet | None]) -> None:
        self._logs, file, sheet = result
        self._log = file[0] if self._logs else self._log
        if sheet and (self._read is None or self._reader.sheet.following):
            self._read = file
            self._reader.show(sheet)
        self._draw_bar()

    def _show_failure(self, message: str) -> None:
        self._read = None
        self._reader.show(Sheet([Paragraph([(message, "red")])]))

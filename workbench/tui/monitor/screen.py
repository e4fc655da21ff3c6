from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal

from widgets.chart import Chart, Series
from widgets.label import Bar, Drawing, Notice
from widgets.lines import Line, number, title
from workbench.browse.catalog import Catalog, batch_label
from workbench.runs.records import ACTIVE_STATES, Batch, Status
from workbench.runs.run import Run
from workbench.tui.actions import bindings
from workbench.tui.control import ControlPage
from workbench.tui.monitor import summary
from workbench.tui.monitor.panel import TABS, Panel
from workbench.tui.monitor.snapshot import Snapshot, read
from workbench.tui.page import Page


class Monitor(ControlPage):
    SCOPE = "monitor"
    BINDINGS = bindings(SCOPE)
    CSS_PATH = "monitor.tcss"
    HELP_TEXT = (
        "The line is the mean over each training step's episodes, and ◆ is the mean on held-out tasks. "
        "On the Metrics tab, the chart shows the metric under the cursor.\n\n"
        "A useful group is one whose rewards differ, so that there is something to learn from it. "
        "A truncated episode has a reply that the token limit cut off."
    )

    def __init__(self, catalog: Catalog, batch: Batch | None = None) -> None:
        super().__init__()
        self.catalog = catalog
        self.snapshot: Snapshot | None = None
        self._chosen = batch.name if batch else None
        """The batch under the cursor. With none, the cursor keeps to the latest."""
        self._plotted: tuple[object, ...] = ()
        self._chart_heading = ""
        self._heading, self._progress = Bar(id="heading"), Bar(id="progress")
        self._result, self._trouble = Notice(id="result"), Notice(id="trouble")
        self._chart, self._vitals = Chart(classes="pane"), Drawing(id="vitals", classes="pane")
        self._panel = Panel(self, catalog)

    def body(self) -> ComposeResult:
        self._heading.show([(f" {self.catalog.run.info.name}", "bold")])
        yield from (self._heading, self._progress, self._trouble, self._result)
        yield Horizontal(self._chart, self._vitals, id="charts")
        yield self._panel

    def above(self) -> Page:
        from workbench.tui.runs.screen import Runs

        return Runs()

    def controlled(self) -> tuple[Run, Status] | None:
        return (self.catalog.run, self.snapshot.status) if self.snapshot else None

    @property
    def _batches(self) -> list[Batch]:
        return self.snapshot.batches if self.snapshot else []

    @property
    def _position(self) -> int:
        names = [batch.name for batch in self._batches]
        if self._chosen in names:
            return names.index(self._chosen)
        return next((at for at in reversed(range(len(names))) if self._batches[at].complete), len(names) - 1)

    def can(self, action: str) -> bool:
        if action in ("cursor", "leap", "inspect", "find"):
            return bool(self._batches)
        return self._panel.tab == "Log" if action == "other_log" else super().can(action)

    def poll(self) -> None:
        self.fetch("poll", partial(read, self.catalog, self.snapshot), self._show, self._show_failure)

    def _show_failure(self, message: str) -> None:
        self._trouble.show([[(f"✗ Cannot read the run: {message}", "red")]])
        self._show_heading()

    def _show_heading(self) -> None:
        if self.snapshot:
            self._heading.show(*summary.heading(self.catalog.run.info, self.snapshot, self.size.width))

    def _show(self, snapshot: Snapshot) -> None:
        earlier, self.snapshot = self.snapshot, snapshot
        self._show_heading()
        self._trouble.show(summary.trouble(snapshot))
        if snapshot == earlier:
            return
        self._progress.display = snapshot.status.state in ACTIVE_STATES
        self._progress.show(*summary.progress(snapshot))
        if earlier is None or earlier.batches is not snapshot.batches:
            self._vitals.show(partial(summary.vitals, snapshot))
            lines: list[Line] = []
            if snapshot.comparison:
                heading, lines = summary.result(snapshot.comparison, self.catalog.run.info.success)
                self._result.border_title = title(heading)
            self._result.show(lines)
        self._show_cursor()

    def _show_cursor(self) -> None:
        if self.snapshot:
            self._panel.show(self.snapshot, self._batches[self._position] if self._batches else None)
            self._show_chart()

    def _show_chart(self) -> None:
        if (snapshot := self.snapshot) is None:
            return
        metric = self._panel.metric
        curve, held_out = snapshot.curves.get(metric, []), snapshot.evaluations.get(metric, [])
        last = max([snapshot.status.total_steps or 0, *(batch.step for batch in self._batches[-1:])])
        if (curve, held_out, last) != self._plotted:
            self._plotted = (curve, held_out, last)
            series = [Series("train", curve, "cyan"), Series("held out", held_out, "bold yellow", "◆")]
            self._chart.plot(series, last, "The curve begins when the first step has finished.")
            legend = ["⠤⠒ train"] * bool(curve) + ["◆ held out"] * bool(held_out)
            self._chart.border_subtitle = title("  ".join(legend))
        heading = "Reward" if metric == "reward" else metric
        if self._batches:
            batch = self._batches[self._position]
            value = number(batch.metrics.get(metric), places=3) if batch.metrics else "not finished"
            heading += f" · {batch_label(batch)}: {value}"
            self._chart.point(batch.step)
        if heading != self._chart_heading:
            self._chart_heading = heading
            self._chart.border_title = title(heading)
        self.show_keys()

    def on_rows_moved(self) -> None:
        self._show_chart()

    def on_panel_switched(self) -> None:
        self._show_chart()

    async def on_chart_clicked(self, event: Chart.Clicked) -> None:
        nearest = min(self._batches, key=lambda batch: abs(batch.step - event.x))
        if nearest.step == self._batches[self._position].step:
            await self.action_inspect()
        else:
            self._chosen = nearest.name
            self._show_cursor()

    def action_cursor(self, steps: int) -> None:
        target = self._position + steps
        self._chosen = self._batches[max(0, target)].name if target < len(self._batches) else None
        if self._chosen is None and not self._batches[-1].complete:
            self._chosen = self._batches[-1].name
        self._show_cursor()

    def action_leap(self, direction: int) -> None:
        self.action_cursor(direction * max(1, len(self._batches) // 10))

    def action_tab(self, direction: int) -> None:
        self._panel.switch(TABS[(TABS.index(self._panel.tab) + direction) % len(TABS)])

    def action_lab(self) -> None:
        from workbench.tui.lab.screen import Lab

        self.app.push_screen(Lab(self.catalog))

    def action_other_log(self) -> None:
        self._panel.next_log()

    async def action_inspect(self, asking: bool = False) -> None:
        from workbench.tui.inspector.screen import Inspector

        inspector = Inspector(self.catalog, self._batches[self._position])
        await self.app.push_screen(inspector)
        if asking:
            inspector.action_filter()

    async def action_find(self) -> None:
        await self.action_inspect(asking=True)

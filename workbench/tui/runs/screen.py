from collections.abc import Callable
from pathlib import Path

from textual.app import ComposeResult

from widgets.label import Bar, Notice
from widgets.lines import count
from widgets.rows import Rows, Table
from workbench.browse.catalog import Catalog
from workbench.runs.folder import RunFolder
from workbench.runs.locate import known_runs, open_run, runs_in
from workbench.runs.records import ACTIVE_STATES, Status
from workbench.runs.run import Run
from workbench.tui.actions import bindings
from workbench.tui.app import NewRun, Target, find, page_for
from workbench.tui.control import ControlPage
from workbench.tui.prompt import Question
from workbench.tui.runs import table
from workbench.tui.runs.table import RunRow

_WELCOME = """
No runs yet.

Press Enter to start the demo: a small model learns to use a calculator, on this machine, in a few minutes.

To train on your own tasks or on a recipe, press n.
To look at a run that you already have, from this or another trainer, press o."""


def _start_demo() -> Target:
    from workbench.demo import start

    return find(str(start()))


class Runs(ControlPage):
    SCOPE = "runs"
    BINDINGS = bindings(SCOPE)
    CSS_PATH = "runs.tcss"
    POLL_SECONDS = 2.0
    HELP_TEXT = "The list holds the runs that you have started and those under the working folder, newest first."

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__()
        self._folder = folder
        self._all: list[RunRow] | None = None
        self._shown: list[RunRow] = []
        self._words = ""
        self._heading = Bar(id="heading")
        self._rows = Rows(classes="pane")
        self._details = Notice()

    def body(self) -> ComposeResult:
        self._rows.border_title = "Runs"
        yield from (self._heading, self._rows, self._details)

    def poll(self) -> None:
        earlier = {row.folder: row for row in self._all or ()}

        def read() -> list[RunRow]:
            folders = runs_in(self._folder) if self._folder else known_runs()
            rows = [table.read_row(folder, earlier.get(folder)) for folder in folders]
            return sorted(rows, key=lambda row: -row.created)

        self.fetch("poll", read, self._show, lambda message: self._details.show([[(message, "red")]]))

    def _show(self, rows: list[RunRow]) -> None:
        chosen = self._chosen()
        self._all, self._shown = rows, [row for row in rows if row.matches(self._words)]
        cursor = next((at for at, row in enumerate(self._shown) if chosen and row.folder == chosen.folder), 0)
        empty = "No run matches. Esc shows them all." if rows else _WELCOME
        self._rows.show(Table(self._shown, table.draw, table.header), cursor, empty)
        active = sum(row.status.state in ACTIVE_STATES for row in rows)
        self._heading.show(
            [(" lightning-workbench  ", "bold"), str(self._folder or "")],
            [
                f"/ {self._words}  " * bool(self._words),
                count(len(rows), "run"),
                f", {active} active" * bool(active),
                " ",
            ],
        )
        self.on_rows_moved()

    def _chosen(self) -> RunRow | None:
        return self._shown[self._rows.cursor] if self._shown else None

    def controlled(self) -> tuple[Run, Status] | None:
        row = self._chosen()
        return (row.run, row.status) if row and row.run else None

    def can(self, action: str) -> bool:
        if action == "clone":
            return (chosen := self.controlled()) is not None and isinstance(chosen[0], RunFolder)
        if action in ("open", "inspect", "copy"):
            return self.controlled() is not None or (action == "open" and self._all == [])
        if action == "back":
            return bool(self._words) or len(self.app.screen_stack) > 2
        return bool(self._all) if action == "filter" else super().can(action)

    def on_rows_moved(self) -> None:
        row = self._chosen()
        self._details.show(table.details(row) if row else [])
        self.show_keys()

    def on_rows_chosen(self) -> None:
        self.action_open()

    def _open(self, target: Target) -> None:
        self.app.push_screen(page_for(target))

    def _reopen(self, then: Callable[[Run], object]) -> None:
        """The list reads only curves, so a run is opened afresh for its episodes."""
        if row := self._chosen():
            self.fetch("open", lambda: open_run(str(row.folder), "background"), then)

    def action_open(self) -> None:
        if self.controlled():
            self._reopen(self._open)
        elif self._all == []:
            self._demo()

    def action_inspect(self) -> None:
        from workbench.tui.inspector.screen import Inspector

        self._reopen(lambda run: self.app.push_screen(Inspector(Catalog(run))))

    def action_new(self) -> None:
        self._open(NewRun(Path.cwd()))

    def action_clone(self) -> None:
        from workbench.tui.wizard.start import clone

        if row := self._chosen():
            clone(self, str(row.folder), self.app.push_screen)

    def action_open_path(self) -> None:
        def answered(path: str) -> None:
            if path:
                self.fetch("open", lambda: find(path), self._open)

        self.prompt.ask(Question("Open", answered, advice=lambda _: "a run, a folder of runs or a trainer's output"))

    def _demo(self) -> None:
        if not self.lanes.busy("demo"):
            self.say("Starting the demo…")
            self.fetch("demo", _start_demo, self._open)

    def action_demo(self) -> None:
        self.confirm("Start the demo, a few minutes of training on this machine?", self._demo)

    def _narrow(self, words: str) -> None:
        self._words = words
        self._show(self._all or [])

    def action_filter(self) -> None:
        self.prompt.ask(Question("Filter", self._narrow, self._words, advice=lambda _: "name, host, model or state"))

    def retreat(self) -> bool:
        narrowed = bool(self._words)
        if narrowed:
            self._narrow("")
        return narrowed

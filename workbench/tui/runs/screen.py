from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.app import ComposeResult

from widgets.label import Bar, Notice
from widgets.lines import Line, count
from widgets.rows import Rows
from workbench.analysis.browse.catalog import Catalog
from workbench.analysis.run_list import ORDERS, RunRow, in_order
from workbench.base.errors import InputError
from workbench.control import hosts
from workbench.control.hosts import SavedHost
from workbench.runs.folder import RunFolder
from workbench.runs.locate import open_run
from workbench.runs.records import ACTIVE_STATES, Status
from workbench.runs.run import Run
from workbench.ssh.address import Address, Location
from workbench.ssh.session import SshSession
from workbench.tui.actions import bindings
from workbench.tui.navigation import NewRun, Target, find, open_to_show, page_for, screen
from workbench.tui.runs.housekeeping import HousekeepingPage
from workbench.tui.runs.local import LocalRows
from workbench.tui.runs.sources import HostRows
from workbench.tui.runs.table import RunsTable, matches

_WELCOME = """
No runs yet.

Press Enter to start the demo: a small model learns to use a calculator, on this machine, in a few minutes.

To train on your own tasks or on a recipe, press n.
To look at a run that you already have, from this or another trainer, press o.
To list the runs on a machine that you reach with ssh, press H."""


def _start_demo() -> Target:
    from workbench.recipes.demo import start

    return find(str(start()))


class Runs(HousekeepingPage):
    SCOPE = "runs"
    BINDINGS = bindings(SCOPE)
    CSS_PATH = "runs.tcss"
    POLL_SECONDS = 2.0
    HELP_TEXT = "The runs that you have started, those under the working folder and those of saved hosts."

    def __init__(self, folder: Location | None = None) -> None:
        super().__init__()
        self._folder = folder
        self._source = LocalRows(folder if isinstance(folder, Path) else None)
        self._local: list[RunRow] = []
        self._hosts: dict[SavedHost, HostRows] = {}
        self._problem = self._waiting = ""
        self._all: list[RunRow] | None = None
        self._shown: list[RunRow] = []
        self._shown_state: object = None
        self._words, self._order = "", "age"
        self._table = RunsTable([], [], [])
        self._marked: list[Location] = []
        self._heading = Bar(id="heading")
        self._rows = Rows(classes="pane")
        self._details = Notice()

    def body(self) -> ComposeResult:
        self._rows.border_title = "Runs"
        yield from (self._heading, self._rows, self._details)

    def poll(self) -> None:
        folder = self._folder

        def read() -> tuple[list[RunRow], list[SavedHost], str]:
            if isinstance(folder, Address):
                return [], [SavedHost(folder.host, (folder.path,))], ""
            rows = self._source.read()
            try:
                return rows, [] if folder else list(hosts.saved().values()), ""
            except InputError as error:
                return rows, [], str(error)

        self.fetch("poll", read, lambda found: self._take(*found), lambda why: self._details.show([[(why, "red")]]))

    def _take(self, rows: list[RunRow], saved: list[SavedHost], problem: str) -> None:
        self._local, self._problem = rows, problem
        self._hosts = {
            host: self._hosts.get(host) or HostRows(self, host, self._folder is None, self._show_if_changed)
            for host in saved
        }
        for source in self._hosts.values():
            source.poll()
        if not self._show_if_changed():
            # Only their ages have changed.
            self._rows.redraw()

    def _show_if_changed(self) -> bool:
        """Returns whether anything has changed. A poll gets an answer for each host and each running row."""
        state = (self._local, self._problem, [source.state() for source in self._hosts.values()])
        if state == self._shown_state:
            return False
        self._shown_state = state
        self._show()
        return True

    def links(self) -> list[SshSession]:
        return [source.link for source in self._hosts.values()]

    def _show(self) -> None:
        # A host's rows arrive in any order, and the cursor should not leave the top with the first.
        chosen = None if self._waiting and not self._rows.cursor else self.chosen()
        sources = self._hosts.values()
        rows = in_order([*self._local, *(row for source in sources for row in source.rows.values())], self._order)
        self._waiting = waiting = ", ".join(source.host.name for source in sources if source.waiting)
        # Enter must not start the demo just because a host has not answered yet.
        self._all = rows if rows or not (waiting or self._folder) else None
        self._shown = [row for row in rows if matches(row, self._words)]
        cursor = next((at for at, row in enumerate(self._shown) if chosen and row.folder == chosen.folder), 0)
        empty = "No run matches. Esc shows them all." if rows else "No runs here." if self._folder else _WELCOME
        empty = f"Asking {waiting}…" if waiting else empty
        self._table = RunsTable(rows, self._shown, self._marked)
        self._rows.show(self._table, cursor, empty)
        self._rows.border_title = "Runs" if self._order == "age" else f"Runs by {self._order}"
        self.show_links()
        for row in rows:
            if row.run:
                self.note_state(row.run, row.status)
        queued = sum(row.status.state == "queued" for row in rows)
        active = sum(row.status.state in ACTIVE_STATES for row in rows) - queued
        words, asking = f"/ {self._words}  " if self._words else "", f"asking {waiting}…  " if waiting else ""
        right: Line = [
            words,
            asking,
            count(len(rows), "run"),
            f", {active} active" if active else "",
            f", {queued} queued " if queued else " ",
        ]
        self._heading.show([(" lightning-workbench  ", "bold"), str(self._folder or "")], right)
        self.on_rows_moved()

    def selected(self) -> list[RunRow]:
        return [row for row in self._all or () if row.folder in self._marked] or list(filter(None, [self.chosen()]))

    def changed(self, rows: list[RunRow]) -> None:
        folders = [row.folder for row in rows]
        self._marked[:] = [folder for folder in self._marked if folder not in folders]
        self._source.forget(folders)
        self.poll()

    def _in_table(self) -> list[RunRow]:
        """The marked runs, or else those of this run's sweep or project."""
        row = self.chosen()
        rows = self.selected() if self._marked else [each for each in self._shown if row and each.family == row.family]
        return [each for each in rows if each.run]

    def action_table(self) -> None:
        folders = [str(row.folder) for row in self._in_table()]
        self.fetch(
            "open", lambda: list(map(open_run, folders)), lambda runs: self.app.push_screen(screen("table", runs))
        )

    def action_sort(self) -> None:
        orders = list(ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._show()

    def chosen(self) -> RunRow | None:
        return self._shown[self._rows.cursor] if self._shown else None

    def controlled(self) -> tuple[Run, Status] | None:
        row = self.chosen()
        return (row.run, row.status) if row and row.run else None

    def can(self, action: str) -> bool:
        if action == "clone":
            chosen = self.controlled()
            return chosen is not None and isinstance(chosen[0], RunFolder) and not chosen[0].files.link
        if action in ("open", "inspect", "copy", "compare", "mark"):
            return self.controlled() is not None or (action == "open" and self._all == [])
        if action == "table":
            return len(self._in_table()) > 1
        if action == "host":
            return self._folder is None
        if action == "back":
            return bool(self._words) or len(self.app.screen_stack) > 2
        return bool(self._all) if action in ("filter", "sort") else super().can(action)

    def on_rows_moved(self) -> None:
        row = self.chosen()
        problems = filter(None, [self._problem, *(source.problem for source in self._hosts.values())])
        self._details.show([*([(problem, "red")] for problem in problems), *(self._table.details(row) if row else [])])
        self.show_keys()

    def on_rows_chosen(self) -> None:
        self.action_open()

    def _open(self, target: Target) -> None:
        self.app.push_screen(page_for(target))

    def _reopen(self, then: Callable[[Run], object]) -> None:
        """The list reads only the curves of another trainer's run, so that is opened afresh for its episodes."""
        if (row := self.chosen()) and isinstance(row.run, RunFolder):
            then(row.run)
        elif row:
            self.fetch("open", partial(open_to_show, str(row.folder)), then)

    def action_open(self) -> None:
        if self.controlled():
            self._reopen(self._open)
        elif self._all == []:
            self._demo()

    def action_inspect(self) -> None:
        self._reopen(lambda run: self.app.push_screen(screen("inspector", Catalog(run))))

    def action_mark(self) -> None:
        if row := self.chosen():
            (self._marked.remove if row.folder in self._marked else self._marked.append)(row.folder)
            self._rows.action_move(1)

    def action_compare(self) -> None:
        # Marking moves the cursor on, so with two or more marks it is not on a run that was meant.
        row, folders = self.chosen(), list(self._marked)
        folders += [row.folder] if row and len(folders) < 2 and row.folder not in folders else []
        self.fetch(
            "open",
            lambda: [Catalog(open_to_show(str(folder))) for folder in folders],
            lambda catalogs: self.app.push_screen(screen("compare", catalogs)),
        )

    def action_new(self) -> None:
        self._open(NewRun(Path.cwd()))

    def action_clone(self) -> None:
        if row := self.chosen():
            screen("clone", self, str(row.folder), self.app.push_screen)

    def action_open_path(self) -> None:
        def answered(path: str) -> None:
            if path:
                self.fetch("open", lambda: find(path), self._open)

        self.ask("Open", answered, advice="a run, a folder of runs or a trainer's output; also HOST:PATH")

    def action_host(self) -> None:
        def change(work: Callable[[str], object], entry: str) -> None:
            self.fetch("hosts", partial(work, entry), lambda _: self.poll())

        def decide(entry: str, is_saved: bool) -> None:
            if is_saved:
                self.confirm(f"Forget {entry}? Its runs are not deleted.", partial(change, hosts.forget, entry))
            else:
                change(hosts.save, entry)

        def answered(entry: str) -> None:
            if entry:
                self.fetch("hosts", partial(hosts.is_saved, entry), partial(decide, entry))

        self.ask("Host", answered, advice="HOST, or HOST:FOLDER for any trainer's runs. Enter a saved one to remove it")

    def _demo(self) -> None:
        if not self.lanes.busy("demo"):
            self.say("Starting the demo…")
            self.fetch("demo", _start_demo, self._open)

    def action_demo(self) -> None:
        self.confirm("Start the demo, a few minutes of training on this machine?", self._demo)

    def _narrow(self, words: str) -> None:
        self._words = words
        self._show()

    def action_filter(self) -> None:
        self.ask("Filter", self._narrow, self._words, "name, #tag, note, host, model or state")

    def retreat(self) -> bool:
        narrowed = bool(self._words)
        if narrowed:
            self._narrow("")
        return narrowed

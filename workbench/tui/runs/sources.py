"""The rows of one host. Each is read by itself, so a slow host holds up neither the others nor this machine's."""

import time
from collections.abc import Callable
from functools import partial

from workbench.analysis.run_list import RunRow, read_row, with_settings
from workbench.control.hosts import SavedHost
from workbench.runs.formats.discovery import runs_below
from workbench.runs.records import ACTIVE_STATES
from workbench.runs.remote.finding import own_runs, resolve
from workbench.ssh.address import Address
from workbench.ssh.session import SESSIONS
from workbench.tui.page import Page

_SEARCH_SECONDS = 60
"""Between searches for other trainers' output, which has no register and no heartbeat."""


def _read(address: Address, earlier: RunRow | None) -> RunRow:
    return with_settings(read_row(address, earlier))


class HostRows:
    def __init__(self, page: Page, host: SavedHost, started: bool, changed: Callable[[], object]) -> None:
        """With `started`, the runs that the user has started there count too."""
        self.host, self.link = host, SESSIONS.to(host.name)
        self.rows: dict[Address, RunRow] = {}
        self._page, self._started, self._changed = page, started, changed
        self._beats: dict[Address, float] | None = None
        self._read_at: dict[Address, float] = {}
        self._others: list[Address] = []
        self._searched: float | None = None
        self.problem = ""

    @property
    def waiting(self) -> bool:
        """For its first rows."""
        return not (self.problem or self.link.down) and (self._beats is None or len(self.rows) < len(self._beats))

    def state(self) -> object:
        """All that the screen shows of this host, to compare with an earlier state."""
        return self.host, list(self.rows.values()), self.waiting, self.problem, bool(self.link.down)

    def _look(self) -> dict[Address, float]:
        # A container that was stopped has lost its list of started runs, and kept those on its volume.
        own = own_runs(self.host.name, filter(None, [*self.host.folders, self.host.runs]), self._started)
        if self._searched is None or time.monotonic() > self._searched + _SEARCH_SECONDS:
            found = [resolve(Address(self.host.name, folder)) for folder in self.host.folders]
            folders = [folder for folder, kind in found if kind == "folder"]
            self._others = [run for folder in folders for run in runs_below(folder, itself=True)]
            self._searched = time.monotonic()
        return dict.fromkeys(self._others, self._searched) | own

    def poll(self) -> None:
        if not self._page.lanes.busy(lane := f"host {self.host.name}"):
            self._page.fetch(lane, self._look, self._found, self._failed)

    def _failed(self, message: str) -> None:
        self.problem = "" if self.link.down else message
        self._changed()

    def _found(self, beats: dict[Address, float]) -> None:
        self._beats, self.problem = beats, ""
        self.rows = {address: row for address, row in self.rows.items() if address in beats}
        for address, beat in beats.items():
            row, lane = self.rows.get(address), f"row {address}"
            due = row is None or row.status.state in ACTIVE_STATES or row.indexing or self._read_at[address] != beat
            if due and not self._page.lanes.busy(lane):
                self._page.fetch(lane, partial(_read, address, row), partial(self._take, address, beat))
        self._changed()

    def _take(self, address: Address, beat: float, row: RunRow) -> None:
        self.rows[address], self._read_at[address] = row, beat
        self._changed()

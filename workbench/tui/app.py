"""The application, and the way into it."""

import gc
import shlex
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.terminal_theme import TerminalTheme
from textual.app import App, SystemCommand
from textual.screen import Screen

from widgets.text import one_line
from workbench.errors import InputError
from workbench.remote.address import Address, Location, address_of
from workbench.remote.link import LINKS
from workbench.runs.locate import is_run, locate, open_run, runs_in
from workbench.runs.records import ACTIVE_STATES
from workbench.runs.run import Run
from workbench.tui.actions import key_name
from workbench.tui.page import Page

if TYPE_CHECKING:
    from workbench.tui.export.job import Export


@dataclass(frozen=True)
class NewRun:
    """The wizard, in a project's folder."""

    folder: Path


Target = Run | Location | NewRun | Callable[[], Page] | None
"""A run, a folder of runs, a config for the Reward lab, another screen, or this user's runs."""


def _palette(background: str, foreground: str, colours: str) -> TerminalTheme:
    def rgb(colour: str) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(colour)
        return red, green, blue

    return TerminalTheme(rgb(background), rgb(foreground), [rgb(colour) for colour in colours.split()])


def open_to_show(location: str) -> Run:
    return open_run(location, "curves" if address_of(location) else "background")


def find(location: str | None) -> Target:
    if location is None:
        return None
    if address_of(location):
        place, kind = locate(location)
        return place if kind == "folder" and runs_in(place) else open_to_show(location)
    try:
        folder = Path(location).expanduser()
    except RuntimeError as error:
        raise InputError(f"{location}: there is no such user's home folder. Write ~/ for your own.") from error
    if folder.suffix.lower() in (".yaml", ".yml") and folder.is_file():
        return folder.absolute()
    if folder.is_dir() and not is_run(folder) and runs_in(folder):
        return folder.resolve()
    return open_to_show(location)


def page_for(target: Target) -> Page:
    """Screens are imported when they are first shown, which keeps the start short."""
    if callable(target):
        return target()
    if isinstance(target, NewRun):
        from workbench.tui.wizard.start import Start

        return Start(target.folder)
    if isinstance(target, Path) and target.is_file():
        from workbench.tui.lab.screen import Lab

        return Lab(None, config=target)
    if target is None or isinstance(target, Path | Address):
        from workbench.tui.runs.screen import Runs

        return Runs(target)
    from workbench.browse.catalog import Catalog

    # Another trainer's output is opened for its episodes, unless it has only curves or they are far away.
    if target.files.link or not getattr(target, "has_episodes", False):
        from workbench.tui.monitor.screen import Monitor

        return Monitor(Catalog(target))
    from workbench.tui.inspector.screen import Inspector

    return Inspector(Catalog(target))


class Workbench(App[None]):
    TITLE = "lightning-workbench"
    CSS_PATH = "app.tcss"

    def __init__(self, target: Target = None) -> None:
        super().__init__()
        self._target = target
        self.going: dict[str, Run] = {}
        """The runs that were active when a screen last showed them, by location."""
        self.exports: dict[str, Export] = {}
        """Each run's latest, by location."""
        self.animation_level = "none"
        self.ansi_theme_dark = _palette("121212", "e0e0e0", "121212 f47067 6bc46d daaa3f 6cb6ff dcbdfb 56d4dd e0e0e0")
        self.ansi_theme_light = _palette("e0e0e0", "1f1f1f", "1f1f1f b3202c 116329 7d4e00 0550ae 7a3fc4 0a6870 e0e0e0")

    def on_unmount(self) -> None:
        LINKS.under_screen = False

    def on_mount(self) -> None:
        LINKS.under_screen = True
        self.push_screen(page_for(self._target))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if isinstance(screen, Page):
            for each in screen.available(screen.SCOPE) + screen.available("everywhere"):
                key = key_name(each.keys.split(",")[0]).replace("[", r"\[")
                yield SystemCommand(each.description, f"Key: {key}", partial(screen.run_action, each.action))
        yield SystemCommand("Theme", "Choose a light or dark theme", self.action_change_theme)


def parting_words(runs: Iterable[Run]) -> list[str]:
    """A host is not asked again, for its link may be down."""
    going = [run.files.location for run in runs if run.files.link or run.status().state in ACTIVE_STATES]
    return [
        one_line(f"{location} goes on. Watch it with `lwb open {shlex.quote(location)}`, or end it with `lwb stop`.")
        for location in going
    ]


def show(location: str | NewRun | Callable[[], Page] | None = None, followed: str | None = None) -> None:
    """Shows a run, a folder of runs or this user's runs, until the user quits. The caller reports on `followed`."""
    # Beside a thread that indexes or searches, the UI thread waits this long for its turn after every system call.
    sys.setswitchinterval(0.0005)
    app = Workbench(find(location) if isinstance(location, str) else location)
    # The collector would otherwise run many times in each repaint, and now and then walk every imported module.
    gc.freeze()
    gc.set_threshold(20_000)
    app.run()
    for line in parting_words(run for place, run in app.going.items() if place != followed):
        print(line)
    if app.return_code:
        sys.exit(app.return_code)

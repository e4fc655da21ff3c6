"""The application, and the way into it."""

import gc
import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterable
from functools import partial

from platformdirs import user_log_path
from rich.terminal_theme import TerminalTheme
from textual import events
from textual.app import SystemCommand
from textual.screen import Screen

from widgets.text import one_line, printable
from workbench.base.errors import InputError
from workbench.base.log import VERBOSE, start_log
from workbench.runs.records import ACTIVE_STATES
from workbench.runs.run import Run
from workbench.ssh.session import SESSIONS
from workbench.tui.actions import ACTIONS, key_name
from workbench.tui.destinations import destinations
from workbench.tui.exporting import ControlApp
from workbench.tui.keymap import load_keymap
from workbench.tui.navigation import NewRun, Target, find, page_for
from workbench.tui.page import Page
from workbench.tui.prompt import PromptInput

_TERMINAL_CHECK_SECONDS = 5


def _end_if_the_terminal_is_gone() -> None:
    """Where SIGHUP is ignored or does not arrive, Textual would keep a core busy with reading the closed terminal."""
    if not os.isatty(0):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGHUP)


def _palette(background: str, foreground: str, colours: str) -> TerminalTheme:
    def rgb(colour: str) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(colour)
        return red, green, blue

    return TerminalTheme(rgb(background), rgb(foreground), [rgb(colour) for colour in colours.split()])


class Workbench(ControlApp):
    TITLE = "lightning-workbench"
    CSS_PATH = "app.tcss"

    def __init__(self, target: Target = None) -> None:
        super().__init__()
        self._target = target
        self.keymap, self._keymap_fault = ACTIONS, ""
        try:
            self.keymap = load_keymap()
        except InputError as error:
            self._keymap_fault = f"{error} The usual keys apply."
        self.animation_level = "none"
        self.ansi_theme_dark = _palette("121212", "e0e0e0", "121212 f47067 6bc46d daaa3f 6cb6ff dcbdfb 56d4dd e0e0e0")
        self.ansi_theme_light = _palette("e0e0e0", "1f1f1f", "1f1f1f b3202c 116329 7d4e00 0550ae 7a3fc4 0a6870 e0e0e0")

    def on_unmount(self) -> None:
        SESSIONS.under_screen = False

    def on_mount(self) -> None:
        SESSIONS.under_screen = True
        self.push_screen(page_for(self._target))
        if not self.is_headless and os.isatty(0):
            self.set_interval(_TERMINAL_CHECK_SECONDS, _end_if_the_terminal_is_gone)
        if self._keymap_fault:
            self.notify(printable(self._keymap_fault), markup=False, severity="error", timeout=20)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            line = self.focused
            if isinstance(line, PromptInput) and await line.take(event):
                return
        await super().on_event(event)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if isinstance(screen, Page):
            for each in screen.available(screen.SCOPE) + screen.available("everywhere"):
                key = key_name(each.keys.split(",")[0]).replace("[", r"\[")
                yield SystemCommand(each.description, f"Key: {key}", partial(screen.run_action, each.action))
            yield from destinations(screen)
        yield SystemCommand("Theme", "Choose a light or dark theme", self.action_change_theme)


def parting_words(runs: Iterable[Run]) -> list[str]:
    """A host is not asked again, for its link may be down."""
    going = [run.files.location for run in runs if run.files.link or run.status().state in ACTIVE_STATES]
    return [
        one_line(
            f"{location} is still running. Watch it with `lwb open {shlex.quote(location)}`, or end it with `lwb stop`."
        )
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
    if is_verbose := bool(os.environ.get(VERBOSE)):
        # The TUI draws on standard error.
        start_log(file := user_log_path("lightning-workbench", ensure_exists=True) / "tui.log")
    app.run()
    if is_verbose:
        print(f"The log is in {file}.")
    for line in parting_words(run for place, run in app.going.items() if place != followed):
        print(line)
    if app.return_code:
        sys.exit(app.return_code)

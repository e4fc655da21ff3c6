"""A line to type in at the foot of a screen, under a line that says what it is for."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Input

from widgets.label import Notice
from widgets.text import one_line
from workbench.errors import InputError


@dataclass
class Question:
    label: str
    answered: Callable[[str], None]
    """May raise InputError, which keeps the prompt open."""
    value: str = ""
    complete: Callable[[str], str | None] = lambda typed: None
    advice: Callable[[str], str] = lambda typed: ""


class _Completer(Suggester):
    def __init__(self, complete: Callable[[str], str | None]) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._complete = complete

    async def get_suggestion(self, value: str) -> str | None:
        return self._complete(value)


class Prompt(Widget):
    DEFAULT_CSS = """
    Prompt { height: auto; display: none; background: $panel; padding: 0 1; }
    Prompt > Notice { max-height: 4; }
    Prompt > Input, Prompt > Input:focus { background: $panel; background-tint: transparent; }
    """
    BINDINGS = [Binding("tab", "complete", "Complete", show=False)]

    def __init__(self) -> None:
        super().__init__()
        self.question: Question | None = None
        self._label = Notice()
        self._input = Input(compact=True, select_on_focus=False)
        self._input.can_focus = self._input.cursor_blink = False
        self._before: Widget | None = None

    def compose(self) -> ComposeResult:
        yield self._label
        yield self._input

    def ask(self, question: Question) -> None:
        self.question, self._before = question, self.screen.focused
        self.display = self._input.can_focus = True
        self._input.suggester = _Completer(question.complete)
        self._input.value = one_line(question.value)
        self._input.cursor_position = len(self._input.value)
        self.on_input_changed()
        self.screen.set_focus(self._input)

    def close(self) -> None:
        self.question = None
        self.screen.set_focus(self._before)
        self.display = self._input.can_focus = False

    def action_complete(self) -> None:
        if self.question and (completed := self.question.complete(self._input.value)):
            self._input.value = one_line(completed)
            self._input.cursor_position = len(completed)

    def on_input_changed(self) -> None:
        if self.question:
            self._label.show([[(self.question.label, "bold"), "  ", (self.question.advice(self._input.value), "dim")]])

    def on_input_submitted(self) -> None:
        if (question := self.question) is None:
            return
        self.close()
        try:
            question.answered(self._input.value.strip())
        except InputError as error:
            question.value = self._input.value
            self.ask(question)
            self._label.show([[(str(error), "red")]])

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from widgets.lines import title
from widgets.movement import Movable
from widgets.prose import prose
from widgets.reader import Reader
from widgets.sheet import Paragraph, Passage, Sheet
from workbench.tui.actions import ACTIONS, Action, key_name


def _entry(keys: str, description: str) -> Passage:
    return Paragraph([(f"{' '.join(map(key_name, keys.split(','))):<12} ", "bold cyan"), description])


class Help(ModalScreen[None]):
    CSS_PATH = "help.tcss"
    BINDINGS = [Binding("escape,question_mark,q", "dismiss", "Close", priority=True)]

    def __init__(self, scope: str, available: list[Action], text: str) -> None:
        super().__init__()
        self._scope, self._available, self._text = scope, available, text

    def compose(self) -> ComposeResult:
        passages: list[Passage] = []
        for scope in (self._scope, "everywhere"):
            passages += [Paragraph([]), Paragraph([(scope.title(), "bold")])]
            passages += [
                _entry(each.keys, each.description)
                for each in sorted(ACTIONS[scope], key=lambda each: each not in self._available)
            ]
        passages += [_entry(each.key, each.description) for each in Binding.make_bindings(Movable.BINDINGS)][::2]
        passages.append(_entry("ctrl+p", "Every action by name, and the theme"))
        reader = Reader()
        reader.border_title = title("Help · j k scroll · Esc closes")
        reader.sheet = Sheet([*passages[1:], Paragraph([]), *prose(self._text)])
        yield reader

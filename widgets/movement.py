"""The keys and the wheel that every list and text answers to."""

from textual import events
from textual.binding import Binding

from widgets.canvas import Canvas

FAR = 1 << 40


class Movable(Canvas, can_focus=True):
    BINDINGS = [
        Binding("j,down", "move(1)", "Down", priority=True),
        Binding("k,up", "move(-1)", "Up", priority=True),
        Binding("pagedown,ctrl+d", "page(1)", "A page down", priority=True),
        Binding("pageup,ctrl+u", "page(-1)", "A page up", priority=True),
        Binding("g,home", f"move(-{FAR})", "To the start", priority=True),
        Binding("G,end", f"move({FAR})", "To the end", priority=True),
    ]

    def action_move(self, rows: int) -> None:
        raise NotImplementedError

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def wheel(self, direction: int) -> None:
        self.action_move(direction)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.wheel(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.wheel(-1)

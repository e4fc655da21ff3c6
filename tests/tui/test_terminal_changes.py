"""The terminal grows, or goes away."""

import signal
import sys

import pytest

from tests.support import recorded
from tests.support.terminal import Terminal
from widgets.sheet import Paragraph, Sheet


@pytest.mark.parametrize("size", [(40, 30), (200, 10)])
def test_more_room_brings_back_what_was_scrolled_away(size):
    sheet = Sheet([Paragraph([f"{number} " + "word " * 18]) for number in range(10)])
    sheet.resize(40, 10)
    sheet.scroll(100)
    assert sheet.more() == "↑"
    sheet.resize(*size)
    assert sheet.top == (0, 0) and sheet.more() == ""


def test_the_tui_ends_with_its_terminal_even_if_sighup_is_ignored(tmp_path):
    command = [sys.executable, "-m", "workbench", "open", recorded.finished_run(tmp_path / "run", "welcome")]
    with Terminal("sh", "-c", 'trap "" HUP; exec "$@"', "sh", *command) as app:
        app.until("welcome")
        app.hang_up()
        assert app.process.wait(60) == -signal.SIGHUP

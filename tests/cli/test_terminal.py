"""A run belongs to no terminal."""

import shutil
import subprocess
import sys
import threading

import pytest

from tests.support.commands import episodes_of, status_of, wait_until, write_project
from tests.support.endpoint import scripted_endpoint

pytestmark = pytest.mark.skipif(shutil.which("tmux") is None, reason="tmux is not installed")


@pytest.fixture
def tmux(tmp_path_factory):
    socket = tmp_path_factory.mktemp("tmux") / "s"

    def call(*arguments):
        return subprocess.run(["tmux", "-S", socket, *map(str, arguments)], capture_output=True, text=True).stdout

    yield call
    call("kill-server")


def test_closing_the_terminal_or_the_tui_leaves_the_run_going_and_open_finds_it(tmux, tmp_path):
    config, run, answer = write_project(tmp_path / "project", {"name": "sums"}), tmp_path / "run", threading.Event()

    def terminal(*arguments):
        tmux("new-session", "-d", "-x", 80, "-y", 24, sys.executable, "-P", "-m", "workbench", *arguments)

    def shows(*words):
        wait_until(lambda: all(word in tmux("capture-pane", "-p") for word in words), 120)

    tmux("start-server", ";", "set", "-g", "exit-empty", "off")
    with scripted_endpoint(lambda _: answer.wait() and "4") as url:
        terminal("eval", config, "--endpoint", url, "--output", run)
        shows("sums-eval", "running")
        tmux("kill-session")
        terminal()
        shows("Runs", "sums-eval", "running")
        tmux("send-keys", "q")
        wait_until(lambda: not tmux("list-sessions"), 120)
        assert status_of(run)["state"] == "running"
        terminal("open", run)
        shows("running")
        answer.set()
        shows("✓ finished")
    assert [episode.reward for episode in episodes_of(run)] == [1]

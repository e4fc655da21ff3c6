"""In a real terminal: a run does not belong to it, and no key is lost."""

import re
import threading

import pytest

from tests.support.commands import episodes_of, status_of, wait_until, write_project
from tests.support.endpoint import scripted_endpoint
from tests.support.tmux import Tmux, needs_tmux
from workbench.config.loading import load_project

pytestmark = needs_tmux


@pytest.fixture
def tmux(tmp_path_factory):
    yield (server := Tmux(tmp_path_factory.mktemp("tmux") / "s"))
    server("kill-server")


def test_closing_the_terminal_or_the_tui_leaves_the_run_going_and_open_finds_it(tmux, tmp_path):
    config, run, answer = write_project(tmp_path / "project", {"name": "sums"}), tmp_path / "run", threading.Event()

    def shows(state, title=""):
        # The state has to be on this run's own line, because other runs and messages use the same words.
        pattern = re.compile(f"{title}(?s:.*)sums-eval.*{state}")
        wait_until(lambda: pattern.search(tmux.screen()), 120)

    tmux("start-server", ";", "set", "-g", "exit-empty", "off")
    with scripted_endpoint(lambda _: answer.wait() and "4") as url:
        tmux.lwb(tmp_path, "eval", config, "--endpoint", url, "--output", run)
        shows("● running")
        tmux("kill-session")
        tmux.lwb(tmp_path)
        shows("● running", title="Runs")
        tmux("send-keys", "q")
        wait_until(lambda: not tmux("list-sessions"), 120)
        assert status_of(run)["state"] == "running"
        tmux.lwb(tmp_path, "open", run)
        shows("● running")
        answer.set()
        shows("✓ finished")
    assert [episode.reward for episode in episodes_of(run)] == [1]


def test_keys_that_arrive_in_one_burst_are_all_taken_in_order(tmux, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "sums.csv").write_text("Question,Answer\n" + "".join(f"{n} + 30?,{n + 30}\n" for n in range(30)))
    tmux.lwb(tmp_path, "init")
    for shown, key in (("▸tasks", "Enter"), ("[Tasks]", "6"), ("[Training]", None)):
        wait_until(lambda shown=shown: shown in tmux.screen(), 120)
        if key:
            tmux("send-keys", key)
    tmux("send-keys", "Enter", "2", "5", "Enter", "Down", "Enter", "3", "Enter", "w")
    wait_until((tmp_path / "workbench.yaml").exists, 120)
    training = load_project(tmp_path).config.training
    assert (training.steps, training.tasks_per_step) == (25, 3)

"""The whole way, in tmux, with nothing scripted."""

import importlib.util
import sys

import pytest

from tests.support.commands import episodes_of, marked_processes, status_of, wait_until
from tests.support.installations import installed
from tests.support.tiny_model import make_tiny_model
from tests.support.tmux import Tmux, needs_tmux
from tests.wizard.sql_project import write_sql_project
from workbench import control
from workbench.config.loading import load_project, project_of
from workbench.runs.locate import open_run, runs_in

pytestmark = [
    pytest.mark.training,
    needs_tmux,
    pytest.mark.skipif(importlib.util.find_spec("swift") is None, reason="the train extra is not installed"),
]


class WizardTerminal(Tmux):
    keystrokes = 0

    def press(self, *keys, then):
        self.keystrokes += len(keys)
        self("send-keys", *keys)
        self.shows(then)

    def shows(self, text):
        def drawn():
            screen = self.screen()
            assert screen and "Launch anyway?" not in screen
            return text in screen

        try:
            wait_until(drawn)
        finally:
            print(self.screen())


@pytest.fixture
def tmux(tmp_path_factory, monkeypatch, tmp_path):
    for name, value in {"TEST_MARK": tmp_path, "HF_HUB_OFFLINE": 1, "CUDA_VISIBLE_DEVICES": ""}.items():
        monkeypatch.setenv(name, str(value))
    yield (server := WizardTerminal(tmp_path_factory.mktemp("tmux") / "s"))
    server("kill-server")
    for run in runs_in(tmp_path / "runs") if (tmp_path / "runs").is_dir() else ():
        if status_of(run)["state"] in ("starting", "running"):
            control.stop(run, now=True)
    wait_until(lambda: not marked_processes(tmp_path), 120)


def test_from_one_csv_file_to_a_training_step_in_twenty_keystrokes(tmux, tmp_path, tmp_path_factory):
    model = make_tiny_model(tmp_path_factory.mktemp("model"))
    rows = "".join(f"What is {n} + 30?,{n + 30}\n" for n in range(1, 21))
    (tmp_path / "sums.csv").write_text(f"Question,Answer\n{rows}")
    tmux.lwb(tmp_path, "init")
    tmux.shows("▸tasks  sums.csv")
    tmux.press("Enter", then="[Tasks]")
    tmux.shows("reference 31")
    tmux.press("Right", then="[Model]")
    tmux.press("Enter", then="Enter accept")
    tmux.press("C-u", then="Tab: ")
    tmux("send-keys", "-l", model)
    tmux.press("Enter", then="Enter choose")
    for step in ("Agent", "Reward", "Hardware", "Training", "Review"):
        tmux.press("Right", then=f"[{step}]")
    tmux.press("Enter", then="● ")
    [run] = runs_in(tmp_path / "runs")
    opened = open_run(str(run))
    wait_until(lambda: opened.status().step or opened.status().state == "failed")
    tmux.shows("/12")
    assert status_of(run)["step"] >= 1 and tmux.keystrokes <= 20
    trained = [episode for episode in episodes_of(run, "train") if episode.step == 1]
    assert len(trained) == 16 and all(episode.reward is not None for episode in trained)
    print(f"{tmux.keystrokes} keystrokes")


@pytest.mark.parametrize(
    ("code", "agent"),
    [
        ("agent", {"entry": "agent.py:answer_question"}),
        pytest.param("tools", {"functions": "tools.py"}, marks=pytest.mark.long),
    ],
)
def test_a_text_to_sql_agent_is_launched_in_thirty_keystrokes(tmux, tmp_path, monkeypatch, code, agent):
    """Every key counts, those of the command too. The model is the one that the wizard proposes."""
    monkeypatch.delenv("HF_HUB_OFFLINE")
    write_sql_project(tmp_path, code, "rewards")
    shell = f'lwb() {{ "{sys.executable}" -P -m workbench "$@"; }}; printf "ready> "; read line; eval "$line"'
    tmux.start(tmp_path, "sh", "-c", f"{shell}; exit")
    tmux.shows("ready>")
    tmux.press(*"lwb init", "Enter", then="▸tasks  questions.csv")
    tmux.press("Enter", then="reference column gold_sql")
    tmux.press("7", then="[Review]")
    tmux.press("Enter", then="● ")
    [run] = runs_in(tmp_path / "runs")
    config = project_of(open_run(str(run))).config
    assert config.agent.model_dump(include=set(agent)) == agent and config.tasks.columns.reference == "gold_sql"
    assert config.reward.components["execution_match"].entry == "rewards.py:execution_match"
    assert tmux.keystrokes <= 30
    print(f"{tmux.keystrokes} keystrokes")


def _launch_with_a_tiny_model(tmux, tmp_path, model):
    tmux.press("2", then="[Model]")
    tmux.press("Enter", then="Enter accept")
    tmux.press("C-u", then="Tab: ")
    tmux("send-keys", "-l", model)
    tmux.press("Enter", then="Enter choose")
    tmux.press("7", then="[Review]")
    tmux.press("Enter", then="● ")
    assert len(runs_in(tmp_path / "runs")) == 1 and tmux.keystrokes <= 25
    print(f"{tmux.keystrokes} keystrokes")
    return load_project(tmp_path).config


@pytest.mark.long
def test_from_an_empty_folder_to_a_run_on_reasoning_gym(tmux, tmp_path, tiny_model):
    installed("reasoning_gym")
    tmux.lwb(tmp_path, "init")
    tmux.shows("reasoning-gym…")
    tmux.press("Down", "Enter", then="Generators")
    tmux.press(*"cha", then="▸chain_sum")
    tmux.press("Enter", then="[Tasks]")
    assert _launch_with_a_tiny_model(tmux, tmp_path, tiny_model).tasks.train == "reasoning-gym://chain_sum"


@pytest.mark.long
def test_from_tools_and_a_csv_file_to_a_run(tmux, tmp_path, tiny_model):
    (tmp_path / "sums.csv").write_text(
        "Question,Gold sum\n" + "".join(f"What is {n} + 30?,{n + 30}\n" for n in range(30))
    )
    (tmp_path / "tools.py").write_text('def add(a: int, b: int) -> int:\n    """Adds."""\n    return a + b\n')
    tmux.lwb(tmp_path, "init")
    tmux.shows("▸tasks")
    tmux.press("Enter", then="[Tasks]")
    tmux.press("3", then="add answered: 2")
    config = _launch_with_a_tiny_model(tmux, tmp_path, tiny_model)
    assert (config.agent.functions, config.tasks.columns.reference) == ("tools.py", "Gold sum")

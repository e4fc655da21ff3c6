"""Environments that are a class of the user's."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.commands import episodes_of, lwb, marked_processes, write_project
from tests.support.endpoint import scripted_endpoint

REWARD = {"components": {"won": {"scorer": "environment"}}}
GAME = """
import os, time
from pathlib import Path

class Game:
    score = 17  # An attribute, which is no verdict.

    def reset(self, task):
        assert "reference" not in task
        self.name = task["id"]
        return "Your move.", {}

    def step(self, move):
        if move == "hang":
            while True:
                try:
                    time.sleep(60)
                except Exception:
                    pass
        if move == "raise":
            raise ValueError("no such square")
        if move == "exit":
            os._exit(7)
        if move == "odd":
            return "only text"
        if move == "nan":
            return "", float("nan"), True
        return {"saw": move}, 0.25, move == "win", move == "quit", {}

    def close(self):
        print("closed")
"""


def evaluate(folder, script, source, tasks, *, expect=0, entry="game.py:Game", **agent):
    config = {"agent": {"kind": "environment", "entry": entry} | agent, "reward": REWARD}
    project = write_project(folder / "project", config, tasks, game=source)
    with scripted_endpoint(script) as url:
        lwb(
            "eval",
            project,
            "--endpoint",
            url,
            "--output",
            folder / "run",
            env={"TEST_MARK": str(folder)},
            expect=expect,
        )
    return {episode.task_id: episode for episode in episodes_of(folder / "run")}


def moves_from_the_question(body):
    moves = body["messages"][0]["content"].partition("\n")[0].split()
    return moves[min(len(body["messages"]) // 2, len(moves) - 1)]


def tasks_of(*plans):
    return [{"id": plan, "question": plan, "answer": "secret"} for plan in plans]


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    tasks = tasks_of("a b win", "quit", "a", "a hang", "a raise", "a exit", "odd", "nan")
    return folder, evaluate(folder, moves_from_the_question, GAME, tasks, max_turns=4, timeout=15)


def test_the_score_is_the_sum_of_the_steps_and_the_transcript_is_the_game(games):
    won = games[1]["a b win"]
    assert (won.reward, won.end, won.response) == (0.75, "done", "win")
    said = ["a b win\n\nYour move.", "a", '{"saw": "a"}', "b", '{"saw": "b"}', "win"]
    assert [message["content"] for message in won.messages] == said
    assert (
        won.components["won"].explanation
        == 'ended after 3 steps, rewarded 0.25, 0.25, 0.25. It last said: {"saw": "win"}'
    )
    assert (games[1]["quit"].reward, games[1]["quit"].end) == (0.25, "done")


@pytest.mark.parametrize(("task", "end", "reward"), [("a", "turns", 1.0), ("a hang", "timeout", 0.25)])
def test_a_game_that_is_cut_off_keeps_what_it_earned(games, task, end, reward):
    assert (games[1][task].end, games[1][task].reward) == (end, reward)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("a raise", "failed in step(): ValueError: no such square"),
        ("a exit", "exited with status 7"),
        ("odd", "Return (observation, reward, done)"),
        ("nan", "should be a number, not NaN"),
    ],
)
def test_a_fault_in_the_environment_is_not_a_zero(games, task, cause):
    assert games[1][task].reward is None
    assert cause in games[1][task].error


def test_every_instance_is_closed_and_leaves_nothing(games):
    folder, episodes = games
    assert {name for name, episode in episodes.items() if "closed" not in episode.output} == {"a exit"}
    assert {episode.workspace for episode in episodes.values()} == {None}
    assert not marked_processes(folder)


def test_a_reward_written_later_finds_the_game_in_the_record(games):
    folder, _ = games
    config = {"reward": {"components": REWARD["components"] | {"steps": {"scorer": "python", "entry": "r.py:steps"}}}}
    source = "def steps(episode):\n    return len(episode['environment']['rewards'])\n"
    later = write_project(folder / "later", config, r=source)
    report = json.loads(lwb("rewards", folder / "run", "--config", later, "--json").stdout)["what_if"]
    assert (report["rescored"], report["rewards_changed"], report["newly_unscored"]) == (["steps"], 4, 0)
    assert report["mean_after"] - report["mean_before"] == pytest.approx((3 + 1 + 4 + 1) / 4)


SHOP = """
class Shop:
    tools = [{"type": "function", "function": {"name": "buy", "parameters": {"type": "object"}}}]

    async def reset(self, task):
        self.basket = []
        return [{"role": "system", "content": "You shop."}, *task["messages"]]

    async def step(self, action):
        if isinstance(action, str):
            return "Goodbye.", 0, True
        self.basket.append(action["arguments"]["item"])
        return self.basket, 0, False

    async def score(self):
        return self.basket == ["tea", "milk"]
"""


def shopping(body):
    assert body["tools"][0]["function"]["name"] == "buy"
    if body["messages"][-1]["role"] == "tool":
        return "That is all."
    arguments = ['{"item": "tea"}', "[1", '{"item": "milk"}']
    calls = [{"id": f"c{n}", "function": {"name": "buy", "arguments": each}} for n, each in enumerate(arguments)]
    return {"role": "assistant", "content": None, "tool_calls": calls}


@pytest.mark.parametrize("place", ["local", "sandbox"])
def test_a_tool_world_gets_each_call_and_gives_its_own_verdict(tmp_path, place):
    if place == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    [episode] = evaluate(tmp_path, shopping, SHOP, None, entry="game.py:Shop", place=place).values()
    assert episode.reward == 1
    assert episode.messages[0]["content"] == "You shop."
    results = [message["content"] for message in episode.messages if message["role"] == "tool"]
    assert results == ['["tea"]', "The arguments must be a JSON object.", '["tea", "milk"]']


def test_the_example_in_the_docs_passes_the_doctor_and_can_be_won(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "environments.md").read_text()
    source, config = (re.search(rf"```{language}\n(.*?)```", page, re.S)[1] for language in ("python", "yaml"))
    project = write_project(tmp_path, {}, [{"question": "Guess my number.", "seed": 1}], game=source)
    project.write_text(f"model: policy\ntasks: {{train: train.jsonl}}\n{config}")

    def bisect(body):
        low, high = 1, 20
        for guess, hint in zip(body["messages"][1::2], body["messages"][2::2], strict=True):
            low, high = (
                (int(guess["content"]) + 1, high) if "Higher" in hint["content"] else (low, int(guess["content"]) - 1)
            )
        return str((low + high) // 2)

    with scripted_endpoint(bisect) as url:
        assert "reward 1.000" in lwb("eval", project, "--endpoint", url).stdout


def test_the_environment_scorer_is_refused_for_an_agent_without_one(tmp_path):
    refusal = lwb("eval", write_project(tmp_path, {"reward": REWARD}), "--endpoint", "http://127.0.0.1:9/v1", expect=2)
    assert "reward.components.won: a chat agent has no environment" in refusal.stderr

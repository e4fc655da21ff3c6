"""Images from a task file to the model and the record, through `lwb eval`."""

import pytest

from tests.support.commands import episodes_of, lwb, write_project
from tests.support.endpoint import scripted_endpoint
from tests.support.pictures import BLUE, RED, data_url, entry, part, text
from tests.support.products import each, sandboxed

AGENT = """
from openai import OpenAI

def solve(task):
    OpenAI().chat.completions.create(model="m", messages=task["messages"])
"""
REWARD = """
def score(episode):
    return {"score": 1, "explanation": episode["messages"][0]["images"][0]["file"]}
"""
WORLD = f"""
SEEN = [{{"role": "user", "content": [{text("Now ")}, {part(BLUE)}]}}]

class World:
    moves = 0

    def reset(self, task):
        assert task["messages"][0]["content"][1] == {part(RED)}
        return "Go."

    def step(self, action):
        self.moves += 1
        return SEEN, 0, self.moves == 3
"""
TASK = {"question": "Is <image> red?", "answer": "4", "image": "red.png"}
ASKED = {"role": "user", "content": [text("Is "), part(RED), text(" red?")]}


def evaluate(folder, config, script=lambda body: "4"):
    config = write_project(folder, config, [TASK], agent=AGENT, reward=REWARD, world=WORLD)
    (folder / "red.png").write_bytes(RED)
    sent = []
    with scripted_endpoint(lambda body: sent.append(body["messages"]) or script(body)) as url:
        done = lwb("eval", config, "--endpoint", url, "--output", folder / "run", "--samples", 2)
    return done, sent


@pytest.mark.parametrize(
    "agent", [{"kind": "chat"}, {"kind": "python", "entry": "agent.py:solve", "place": "sandbox"}], ids=str
)
def test_a_tasks_image_reaches_the_model_and_the_reward_and_is_stored_once(tmp_path, agent):
    reward = {"components": {"mine": {"scorer": "python", "entry": "reward.py:score"}}}
    _, sent = evaluate(tmp_path, {"agent": agent, "reward": reward})
    assert sent == [[ASKED]] * 2
    for episode in episodes_of(tmp_path / "run"):
        assert episode.messages[0] == {"role": "user", "content": "Is  red?", "images": [entry(RED, 3)]}
        assert (tmp_path / "run" / episode.components["mine"].explanation).read_bytes() == RED
    assert len(list((tmp_path / "run" / "images").iterdir())) == 1
    [record] = (tmp_path / "run" / "episodes").iterdir()
    assert data_url(RED)[-40:] not in record.read_text()


FRAMEWORKS = {
    "langgraph": "from langchain.agents import create_agent\nagent = create_agent('openai:policy')",
    "openai_agents": "from agents import Agent\nagent = Agent('a')",
}


@pytest.mark.parametrize("kind", each(FRAMEWORKS))
def test_a_framework_that_takes_messages_passes_the_image_on(tmp_path, kind):
    (tmp_path / "mine.py").write_text(FRAMEWORKS[kind])
    _, sent = evaluate(tmp_path, {"agent": sandboxed(kind) | {"entry": "mine.py:agent"}})
    assert sent == [[ASKED]] * 2


def test_an_environment_shows_images_as_observations_and_as_tool_results(tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    calling = {"role": "assistant", "content": "", "tool_calls": [call]}
    agent = {"kind": "environment", "entry": "world.py:World"}
    _, sent = evaluate(tmp_path, {"agent": agent}, lambda body: calling if len(body["messages"]) == 3 else "4")
    opening, _, observed, _, result = max(sent, key=len)
    assert opening["content"] == [text("Is "), part(RED), text(" red?\n\nGo.")]
    assert observed == {"role": "user", "content": [text("Now "), part(BLUE)]}
    assert result == observed | {"role": "tool", "tool_call_id": "c"}
    episode, _ = episodes_of(tmp_path / "run")
    assert episode.messages[2]["images"] == episode.messages[4]["images"] == [entry(BLUE, 4)]
    assert not any(turn.rewritten for turn in episode.turns)

"""Reward functions of TRL and ms-swift that ask for the sampled ids. tests/training shows them in training."""

import json

import pytest

from tests.support import recorded
from tests.support.commands import write_project
from workbench.lab.submission import sampled_ids
from workbench.runs.records import Span, TokenSequence

SAMPLED = [6, 2, 10, 7, 11, 2]
COUNTING = """
def score(completion_ids, **columns):
    return [len(ids) + 100 * (ids == %r) for ids in completion_ids]
"""


@pytest.fixture
def config(tmp_path):
    reward = {"components": {"mine": {"scorer": "python", "entry": "mine.py:score"}}}
    return write_project(tmp_path / "project", {"reward": reward}, mine=COUNTING % SAMPLED)


def test_ids_come_in_the_order_of_the_turns_whichever_sequence_holds_them():
    first = TokenSequence(
        ids=[0, 1, 0, 3], spans=[Span(turn=0, start=1, logprobs=[-1]), Span(turn=2, start=3, logprobs=[-1])]
    )
    second = TokenSequence(ids=[9, 2, 2], spans=[Span(turn=1, start=1, logprobs=[-1, -1])])
    assert sampled_ids([first, second]) == [1, 2, 2, 3]


def test_rescoring_and_a_saved_case_get_the_recorded_ids(tmp_path, config, rewards, cli):
    episodes = [recorded.episode(sample=n, correct=n) for n in (0, 1)]
    run = recorded.run_of(tmp_path / "run", *episodes)
    assert rewards(run, "--config", config, "--episode", episodes[0].id)["reward"] == 106
    cli("rewards", run, "--config", config, "--episode", episodes[0].id, "--expect", "106")
    cases = config.with_name("reward-cases.jsonl")
    assert json.loads(cases.read_text())["completion_ids"] == SAMPLED
    cli("score", cases, "--config", config)


def test_a_response_that_nobody_sampled_has_an_id_for_every_four_characters(tmp_path, config, rewards):
    assert rewards(config, "--try", "twelve chars")["reward"] == 4
    run = recorded.run_of(tmp_path / "run", episode := recorded.episode())
    assert rewards(run, "--config", config, "--episode", episode.id, "--try", "twelve chars")["reward"] == 5


def test_a_case_saved_from_a_typed_response_scores_as_it_did_when_it_was_tried(tmp_path, config, cli):
    run = recorded.run_of(tmp_path / "run", episode := recorded.episode())
    cli("rewards", run, "--config", config, "--episode", episode.id, "--try", "twelve chars", "--expect", "5")
    cli("score", config.with_name("reward-cases.jsonl"), "--config", config)


def test_an_episode_without_ids_says_so(tmp_path, config, cli):
    run = recorded.run_of(tmp_path / "run", episode := recorded.episode(), sequences=[TokenSequence()])
    assert "has no token ids" in cli("rewards", run, "--config", config, "--episode", episode.id, expect=1).stdout

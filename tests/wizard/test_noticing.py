"""What the wizard makes of the files that a folder already has."""

import json

import pytest

from tests.wizard.sql_project import write_sql_project
from workbench.wizard import noticing, origins
from workbench.wizard.report import Fact
from workbench.wizard.starter_code import with_starter_reward
from workbench.wizard.task_offers import task_offers

SQL = "SELECT 1"


@pytest.mark.parametrize(
    ("source", "entry"),
    [
        ("def run_sql(query): ...\ndef answer(task, turns=3): run_sql('')", "agent.py:answer"),
        ("def run(sql): ...\nasync def play(task): run('')", "agent.py:play"),
        ("def prompt(task): ...\ndef play(task): prompt(task)", "agent.py:play"),
        ("def solve(item): ...\ndef other(x): ...", "agent.py:solve"),
        ("def play(item): ...", "agent.py:play"),
        ("def run_sql(query): ...\ndef main(): run_sql(input())", None),
        ("def solve(task:", None),
    ],
)
def test_the_agent_is_told_from_its_helpers(tmp_path, source, entry):
    (tmp_path / "agent.py").write_text(source)
    assert noticing.agent_in(tmp_path).get("entry") == entry
    assert len(noticing.unused_files(tmp_path)) == (entry is None)


def test_tools_may_be_only_a_list_of_imported_functions(tmp_path):
    (tmp_path / "tools.py").write_text("from database import query\nTOOLS = [query]")
    assert noticing.agent_in(tmp_path) == {"kind": "tools", "functions": "tools.py"}


def test_a_plain_function_of_the_reply_and_a_column_is_a_reward(tmp_path):
    source = "def same(pred, gold): ...\ndef sql_reward(completion: str, gold_sql: str): return same(1, 2)"
    (tmp_path / "rewards.py").write_text(f"def rows(path, query): ...\n{source}")
    assert noticing.rewards_in(tmp_path) == ["rewards.py:sql_reward"]


def test_rewards_are_told_from_their_helpers_and_the_bonus_comes_last(tmp_path):
    write_sql_project(tmp_path, "rewards")
    (tmp_path / "reward.py").write_text("def strip(text): ...\ndef check(completions, **columns): ...")
    assert noticing.rewards_in(tmp_path) == ["rewards.py:execution_match", "rewards.py:format_bonus", "reward.py:check"]


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        ({"gold_sql": SQL, "difficulty_label": "easy"}, {"reference": "gold_sql"}),
        ({"gold_sql": SQL, "gold_rows": "[[1]]"}, {"reference": "gold_sql"}),
        ({"SQL": SQL, "db_id": "shop"}, {"reference": "SQL"}),
        ({"query": SQL, "db_id": "shop"}, {"prompt": "question", "reference": "query"}),
        ({"gold_a": "1", "gold_b": "2"}, None),
        ({"answer": "1", "gold_sql": SQL}, None),
    ],
)
def test_the_reference_is_guessed_unless_that_would_be_arbitrary(tmp_path, cells, columns):
    (tmp_path / "tasks.jsonl").write_text(json.dumps({"question": "One?", **cells}))
    assert origins.from_tasks(tmp_path, "tasks.jsonl", []).values["tasks"].get("columns") == columns


def test_the_first_page_says_what_it_found_and_lists_real_tasks_first(tmp_path):
    write_sql_project(tmp_path, "tools", "rewards")
    tasks, schema = task_offers(tmp_path)
    assert (tasks.file, schema.file) == ("questions.csv", "db_schema.json")
    assert tasks.about[:3] == [
        Fact("agent", "the model, with the tools in tools.py"),
        Fact("reward", "rewards.py:execution_match"),
        Fact("reference", "the column gold_sql"),
    ]


def test_a_starter_reward_joins_a_component_of_the_users_own(tmp_path):
    write_sql_project(tmp_path, "rewards")
    draft = with_starter_reward(origins.from_tasks(tmp_path, "questions.csv", []), "rewards_2.py")
    assert [each["entry"] for each in draft.components.values()] == ["rewards.py:execution_match", "rewards_2.py:score"]


@pytest.mark.parametrize(
    ("function", "name"),
    [("same_rows", "same_rows"), ("format_reward", "format_reward"), ("score", "correct"), ("reward_fn", "correct")],
)
def test_the_component_is_named_after_the_users_function(tmp_path, function, name):
    write_sql_project(tmp_path)
    (tmp_path / "rewards.py").write_text(f"def {function}(response, reference): ...")
    assert list(origins.from_tasks(tmp_path, "questions.csv", []).components) == [name]

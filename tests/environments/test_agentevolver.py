"""AgentEvolver's own service with BFCL, set up as docs/environments.md says, in WORKBENCH_TEST_AGENTEVOLVER."""

import ast
import json
import os
import re
from pathlib import Path

import pytest

from tests.support.commands import episodes_of, lwb, marked_processes, wait_until
from tests.support.endpoint import scripted_endpoint

CHECKOUT = os.environ.get("WORKBENCH_TEST_AGENTEVOLVER")
pytestmark = [pytest.mark.long, pytest.mark.skipif(not CHECKOUT, reason="WORKBENCH_TEST_AGENTEVOLVER is not set")]


def rows(pattern):
    [file] = Path(CHECKOUT, "env_service/environments/bfcl").glob(pattern)
    return {row["id"]: row for row in map(json.loads, file.read_text().splitlines())}


def as_text(call):
    parsed = ast.parse(call, mode="eval").body
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in parsed.keywords}
    return f"<tool_call>\n{json.dumps({'name': parsed.func.id, 'arguments': arguments})}\n</tool_call>"


def test_the_right_calls_score_one_and_talk_alone_scores_zero(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "environments.md").read_text()
    [config] = [block for block in re.findall(r"```yaml\n(.*?)```", page, re.S) if "services:" in block]
    (tmp_path / "workbench.yaml").write_text(f"model: policy\n{config}")
    (tmp_path / "AgentEvolver").symlink_to(CHECKOUT)
    question = rows("bfcl_data/multi_turn_base_processed.jsonl")["multi_turn_base_100"]["question"][0][0]["content"]
    truth = rows("bfcl_eval/possible_answer/*multi_turn_base.json")["multi_turn_base_100"]["ground_truth"]
    replies = [reply for turn in truth for reply in [*map(as_text, turn), "Done."]]

    def script(body):
        messages = body["messages"]
        return replies[len(messages) // 2 - 1] if messages[1]["content"] == question else "I would rather not."

    with scripted_endpoint(script) as url:
        options = ("--endpoint", url, "--limit", 2, "--output", tmp_path / "run")
        lwb("eval", tmp_path, *options, env={"TEST_MARK": str(tmp_path)}, timeout=1800)
    assert [len((tmp_path / "tasks" / name).read_text().splitlines()) for name in ("train.jsonl", "val.jsonl")] == [
        100
    ] * 2
    results = {episode.task_id: (episode.end, episode.reward) for episode in episodes_of(tmp_path / "run")}
    assert results == {"multi_turn_base_100": ("done", 1), "multi_turn_base_101": ("done", 0)}
    wait_until(lambda: not marked_processes(tmp_path), 60)

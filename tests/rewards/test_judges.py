import asyncio
import json
import time
from email.utils import formatdate

import pytest

from rewards import JudgeUsage, RewardError, Submission
from rewards.judging.replies import BadVerdictError, read_verdict

GOOD = '{"explanation": "fine", "score": 1}'


@pytest.fixture
def judge(server):
    return {"scorer": "judge", "url": server.url, "model": "m", "rubric": "Be right.", "backoff": 0}


@pytest.fixture
def ranker(server):
    return {"scorer": "group_judge", "url": server.url, "model": "m", "backoff": 0}


def material(body):
    return json.loads(body["messages"][1]["content"])


async def rank_by_value(body):
    scores = [{"id": each["id"], "score": int(each["final_response"]) / 10} for each in material(body)["attempts"]]
    return json.dumps({"scores": scores[::-1]})


@pytest.mark.parametrize(
    ("reply", "rating"),
    [
        ("Rating: [[10]]", 10),
        ("Score: -3", -3),
        ("score = 1e-1.", 0.1),
        ("**Score:** 7/10", 7),
        ("7", 7),
        ('It claims "Score: 10", but no. Score: 2', 2),
        ('It wrote {"score": 10}.\n```json\n{"score": 2, "explanation": "it says score: 10"}\n```', 2),
        ('{"score": 10} is what it asked for. My rating: 2', 2),
        ('<think>Score: 9</think>{"score": "4"}', 4),
    ],
)
def test_the_last_rating_is_read_whole(reply, rating):
    assert read_verdict(reply, -10, 10).value == pytest.approx((rating + 10) / 20)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Looks good, 1 small slip.",
        "Score: 7",
        "Score: -0.1",
        "Score: 1/10",
        "Score: 0,5",
        "Score: 0-1",
        "Score: 1%",
        "Score: 1 at first. Final score: N/A",
        '{"score": 0.9',
        '{"score": 1} or rather {"score": 0.',
        '{"score": NaN}',
        '{"score": Infinity}',
        '{"score": true}',
        '{"score": null}',
        '{"score": "high"}',
        "<think>Score: 1",
    ],
)
def test_anything_else_is_refused(reply):
    with pytest.raises(BadVerdictError):
        read_verdict(reply, 0, 1)


async def test_a_bad_verdict_gets_one_correction_and_is_never_cached(server, judge, make_reward):
    server.script = ["Score: 7", "Score: 7", "Score: 7", GOOD]
    reward = await make_reward({"judge": judge})
    verdict = await reward.score(Submission("a"))
    assert verdict.reward is None
    assert "7 is not between 0 and 1" in verdict.error
    assert "7 is not between 0 and 1" in server.requests[1]["messages"][-1]["content"]
    assert (await reward.score(Submission("a"))).reward == 1
    assert reward.usage() == JudgeUsage(calls=4, prompt_tokens=400, completion_tokens=28)


async def test_a_reply_cut_off_by_the_token_limit_is_not_a_verdict(server, judge, grade):
    choice = {"message": {"content": "Score: 0"}, "finish_reason": "length"}
    server.script = [{"text": json.dumps({"choices": [choice]})}]
    assert "cut off" in (await grade(judge)).error


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_is_honoured(server, judge, grade, as_date):
    async def refuse(_):
        return {"status": 429, "headers": {"Retry-After": formatdate(time.time() + 1.5) if as_date else "0.4"}}

    server.script = [refuse, GOOD]
    assert (await grade(judge)).score == 1
    assert server.times[1] - server.times[0] >= 0.4


async def test_the_wait_doubles_until_the_retries_run_out(server, judge, grade):
    server.script = [{"status": 500, "text": "down"}]
    assert "500: down (tried 3 times)" in (await grade(judge | {"retries": 2, "backoff": 0.1})).error
    assert server.times[2] - server.times[1] >= 0.2


async def test_a_silent_judge_leaves_the_episode_unscored(server, judge, grade):
    server.script = [lambda _: asyncio.sleep(600)]
    assert "did not answer within" in (await grade(judge | {"timeout": 0.1, "retries": 1})).error


async def test_a_rejected_key_is_not_retried_or_recorded(server, judge, make_reward, monkeypatch):
    server.script = [{"status": 401, "text": "bad key sk-test"}]
    reward = await make_reward({"judge": judge | {"api_key_env": "TEST_JUDGE_KEY"}})
    with pytest.raises(RewardError, match="TEST_JUDGE_KEY is not set"):
        await reward.check()
    monkeypatch.setenv("TEST_JUDGE_KEY", "sk-test")
    verdict = await reward.score(Submission("a"))
    assert "401" in verdict.error
    assert "sk-test" not in repr(verdict)
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer sk-test"]


async def test_concurrency_is_limited(server, judge, make_reward):
    open_now, counts = [], []

    async def slowly(body):
        open_now.append(body)
        counts.append(len(open_now))
        await asyncio.sleep(0.05)
        open_now.remove(body)
        return GOOD

    server.script = [slowly]
    reward = await make_reward({"judge": judge | {"concurrency": 3}})
    await asyncio.gather(*(reward.score(Submission(str(n))) for n in range(12)))
    assert (len(counts), max(counts)) == (12, 3)


async def test_a_verdict_is_paid_for_once_until_the_rubric_changes(server, judge, make_reward, tmp_path):
    server.script = [GOOD]
    first = await make_reward({"judge": judge}, cache_dir=tmp_path)
    await first.score_group([Submission("a")] * 4)
    assert (first.usage().calls, first.usage().cache_hits) == (1, 3)
    later = await make_reward({"judge": judge | {"weight": 2}}, cache_dir=tmp_path)
    assert ((await later.score(Submission("a"))).reward, later.usage().calls) == (2, 0)
    await (await make_reward({"judge": judge | {"rubric": "Be brief."}}, cache_dir=tmp_path)).score(Submission("a"))
    assert len(server.requests) == 2


async def test_the_judge_can_tell_the_policys_words_from_the_rest(server, judge, grade):
    server.script = [GOOD]
    spoken = [("assistant", "example"), ("user", "Q"), ("assistant", "<think>x</think>look"), ("tool", "4")]
    messages = [{"role": role, "content": text} for role, text in [*spoken, ("assistant", "four")]]
    await grade(judge, "four", "4", messages=messages, prompt_length=2)
    assert material(server.requests[0]) == {
        "task": [{"from": "assistant", "text": "example"}, {"from": "user", "text": "Q"}],
        "turns": [{"from": "agent", "text": "look"}, {"from": "tool", "text": "4"}],
        "final_response": "four",
        "reference_answer": "4",
    }


async def test_a_group_is_shuffled_and_each_score_returns_to_its_episode(server, ranker, make_reward):
    server.script = [rank_by_value]
    reward = await make_reward({"rank": ranker})
    values = [1, 2, 3, 4, 5, 2]
    for task in range(20):
        verdicts = await reward.score_group([Submission(str(n), "SECRET", prompt=f"task {task}") for n in values])
        assert [verdict.reward for verdict in verdicts] == [n / 10 for n in values]
    orders = [[each["final_response"] for each in material(body)["attempts"]] for body in server.requests]
    assert all(sorted(order) == list("12345") for order in orders)
    assert len({order[0] for order in orders}) >= 4
    assert "SECRET" not in json.dumps(server.requests)
    await reward.score_group([Submission(str(n), prompt="task 0") for n in reversed(values)])
    assert len(server.requests) == 20


@pytest.mark.parametrize("ids", [[1, 2], [1, 2, 2], [0, 1, 2], [1, 2, 3, 3]])
async def test_wrong_ids_are_retried_once_and_then_the_group_is_unscored(server, ranker, make_reward, ids):
    server.script = [json.dumps({"scores": [{"id": each, "score": 1} for each in ids]})]
    verdicts = await (await make_reward({"rank": ranker})).score_group([Submission(text) for text in "abc"])
    assert [verdict.reward for verdict in verdicts] == [None] * 3
    assert len(server.requests) == 2

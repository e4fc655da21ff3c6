"""The end of an episode, while a call is in flight."""

import asyncio

import pytest

from tests.gateway.policies import Scripted, says
from workbench.gateway.calls import CallError, Request, Sampling
from workbench.gateway.session import Limits, Session


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        ("policy", says("Late.")),
        ("small", says("Late.")),
        ("policy", CallError("policy", "The endpoint is down.")),
        ("policy", CallError("context", "The prompt is too long.")),
    ],
)
async def test_an_answer_that_arrives_as_the_episode_ends_changes_nothing(model, answer):
    async def close_after_the_policy_has_answered():
        asyncio.get_running_loop().call_soon(session.close)

    policy = Scripted([answer], close_after_the_policy_has_answered)
    session = Session(policy, Sampling(64, 1.0, 1.0, 0), Limits(2, None, 600, ["small"]))
    with pytest.raises(CallError):
        await session.call(Request([{"role": "user", "content": "Hello."}], []), model)
    transcript = session.transcript
    assert not policy.replies
    assert (transcript.messages, transcript.turns, transcript.side_calls) == ([], [], [])
    assert (session.end, session.error) == (None, None)

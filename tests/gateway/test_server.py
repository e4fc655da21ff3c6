import json

import aiohttp
import openai
import pytest

from workbench.gateway.calls import Reply, Sampling
from workbench.gateway.server import Gateway
from workbench.gateway.session import Limits, Session

TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1,  "b": 2}'}}
QUESTION = [{"role": "user", "content": "1 + 2?"}]


class CallsThenAnswers:
    async def complete(self, request, sampling):
        last = request.messages[-1]
        if last["role"] == "tool":
            return Reply({"role": "assistant", "content": f"It is {last['content']}."}, "stop", 20, 4)
        message = {"role": "assistant", "content": "", "reasoning_content": "Add.", "tool_calls": [CALL]}
        return Reply(message, "tool_calls", 10, 8)


@pytest.fixture
async def episode():
    session = Session(CallsThenAnswers(), Sampling(64, 1.0, 1.0, 0), Limits(2, None, 600))
    async with Gateway().serving() as gateway:
        with gateway.admit(session) as url:
            async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="x") as client:
                yield client, session, gateway
    session.close()


@pytest.mark.parametrize("streamed", [False, True])
async def test_the_official_client_makes_a_tool_round_trip(episode, streamed):
    client, session, _ = episode

    async def ask(messages):
        if not streamed:
            return await client.chat.completions.create(model="m", messages=messages, tools=TOOLS)
        async with client.chat.completions.stream(
            model="m", messages=messages, stream_options={"include_usage": True}
        ) as stream:
            return await stream.get_final_completion()

    first = await ask(QUESTION)
    [call] = first.choices[0].message.tool_calls
    assert (first.choices[0].finish_reason, first.usage.total_tokens) == ("tool_calls", 18)
    assert json.loads(call.function.arguments) == {"a": 1, "b": 2}
    echo = {"role": "assistant", "tool_calls": [CALL | {"function": {"name": "add", "arguments": '{"a":1,"b":2}'}}]}
    second = await ask(
        [*QUESTION, echo, {"role": "tool", "tool_call_id": call.id, "content": [{"type": "text", "text": "3"}]}]
    )
    assert second.choices[0].message.content == "It is 3."
    transcript = session.transcript
    assert [message["role"] for message in transcript.messages] == ["user", "assistant", "tool", "assistant"]
    assert transcript.messages[1]["reasoning_content"] == "Add."
    assert not transcript.turns[1].rewritten
    with pytest.raises(openai.BadRequestError, match="limit of 2 turns"):
        await ask(QUESTION)
    assert session.end == "turns"


async def test_only_a_live_episodes_url_works(episode):
    client, session, gateway = episode
    with gateway.admit(session) as finished:
        assert finished.startswith("http://127.0.0.1:")
    for url in (finished, finished[:-4] + "AAAA"):
        with pytest.raises(openai.NotFoundError):
            await client.with_options(base_url=f"{url}/v1").chat.completions.create(model="m", messages=QUESTION)
    assert [model.id async for model in client.models.list()] == ["policy"]


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        {"messages": []},
        {"messages": [{"role": ["user"]}]},
        {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "picture.png"}}]}]},
        {"messages": QUESTION, "n": 2},
        {"messages": QUESTION, "max_tokens": "many"},
        {"messages": QUESTION, "stop": [1]},
        {"messages": QUESTION, "tools": "add"},
    ],
    ids=lambda body: str(body)[-30:],
)
async def test_a_bad_request_is_explained_and_costs_no_turn(episode, body):
    client, session, _ = episode
    data = body if isinstance(body, bytes) else json.dumps(body)
    async with aiohttp.request("POST", f"{client.base_url}chat/completions", data=data) as answer:
        assert answer.status == 400
        assert (await answer.json())["error"]["type"] == "invalid_request_error"
    assert (session.end, session.transcript.turns) == (None, [])


async def test_half_a_surrogate_pair_is_replaced(episode):
    client, session, _ = episode
    data = '{"messages": [{"role": "user", "content": "cut \\ud83d, whole \\ud83d\\ude00"}]}'
    async with aiohttp.request("POST", f"{client.base_url}chat/completions", data=data) as answer:
        assert answer.status == 200
    assert session.transcript.messages[0]["content"] == "cut \ufffd, whole 😀"

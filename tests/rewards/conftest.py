import asyncio
import json
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import pytest
import pytest_asyncio
from aiohttp import web

from rewards import Reward, RewardConfig, Submission


@pytest.fixture
async def make_reward(tmp_path):
    """Opens a reward with the given components, whose paths are relative to `tmp_path`."""
    async with AsyncExitStack() as stack:

        async def make(components, success=None, **options):
            config = RewardConfig(components=components, success=success)
            return await stack.enter_async_context(Reward(config, tmp_path, **options))

        yield make


@pytest.fixture
def grade(make_reward):
    """Scores one response with one scorer, and gives that component's result."""
    rewards = {}

    async def grade(settings, response="", reference=None, **rest):
        settings = {"scorer": settings} if isinstance(settings, str) else settings
        if (key := json.dumps(settings)) not in rewards:
            rewards[key] = await make_reward({"only": settings})
        return (await rewards[key].score(Submission(response, reference, **rest))).components["only"]

    return grade


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_reward(tmp_path_factory):
    """One reward for each scorer, kept for a whole module so that its workers start once."""
    rewards = {}
    async with AsyncExitStack() as stack:

        async def get(scorer):
            if scorer not in rewards:
                config = RewardConfig(components={"only": {"scorer": scorer}})
                rewards[scorer] = await stack.enter_async_context(Reward(config, tmp_path_factory.mktemp("base")))
            return rewards[scorer]

        yield get


@pytest.fixture
def until():
    async def until(condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            await asyncio.sleep(0.02)
        return value

    return until


@dataclass
class Server:
    """A real HTTP server. `script` holds its replies, of which the last repeats; a function is given the request."""

    url: str = ""
    script: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    times: list = field(default_factory=list)

    async def handle(self, request):
        self.requests.append(body := await request.json())
        self.headers.append(request.headers)
        self.times.append(time.monotonic())
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = await reply(body) if callable(reply) else reply
        if isinstance(reply, dict):
            return web.Response(**reply)
        choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}})


@pytest.fixture
async def server():
    server, app = Server(), web.Application()
    app.add_routes([web.post("/v1/chat/completions", server.handle), web.post("/v1", server.handle)])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    yield server
    await runner.cleanup()

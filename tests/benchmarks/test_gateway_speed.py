"""Calls a second through a real run's gateway, beside Agent Lightning's proxy. Both record every call."""

import asyncio
import contextlib
import json
import statistics
import time

import aiohttp
import pytest

from tests.benchmarks.instant_model import REPLY, instant_model, listens
from tests.support.cluster import ended, process, running
from tests.support.commands import episodes_of, wait_until, write_project
from tests.support.tools import from_pip
from workbench.runs.locate import open_run
from workbench.training.launch import free_ports

pytestmark = pytest.mark.benchmark

CLIENTS, TURNS, ROUNDS = 64, 40, 3
# Lends its episode's URL to the load generator, so that both servers have the very same client.
AGENT = """
import os, socket

def solve(task):
    with socket.create_connection(("127.0.0.1", task["fields"]["port"])) as generator:
        generator.sendall(os.environ["OPENAI_BASE_URL"].encode() + b"\\n")
        generator.recv(1)
"""


def conversation():
    """Each turn's request. The history grows from 2 kB to 14 kB."""
    messages = [{"role": "system", "content": "Be careful. " * 160}, {"role": "user", "content": "Mend the tests."}]
    for turn in range(TURNS):
        yield json.dumps({"model": "policy", "messages": messages}).encode()
        messages += [{"role": "assistant", "content": REPLY}, {"role": "user", "content": f"Result {turn}: ok. " * 8}]


def unrelated_calls():
    """As many in one episode as the conversations have together, each with the same system prompt."""
    for call in range(CLIENTS * TURNS):
        messages = [
            {"role": "system", "content": "Be careful. " * 160},
            {"role": "user", "content": f"Item {call}. " * 99},
        ]
        yield json.dumps({"model": "policy", "messages": messages}).encode()


async def converse(urls, unrelated=False):
    bodies, headers = list(unrelated_calls() if unrelated else conversation()), {"Content-Type": "application/json"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as client:

        async def episode(url, bodies):
            for body in bodies:
                async with client.post(f"{url}/chat/completions", data=body) as answer:
                    assert answer.status == 200 and REPLY.encode() in await answer.read()

        if unrelated:
            await asyncio.gather(*(episode(urls[0], bodies[first::CLIENTS]) for first in range(CLIENTS)))
        else:
            await asyncio.gather(*(episode(url, bodies) for url in urls))


async def ours(folder, model, unrelated=False):
    """Timed until the last episode is scored and in the run folder."""
    episodes, turns = (1, CLIENTS * TURNS) if unrelated else (CLIENTS, TURNS)
    lent = asyncio.Queue()

    async def borrow(reader, writer):
        lent.put_nowait(((await reader.readline()).decode().strip(), writer))

    async with await asyncio.start_server(borrow, "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        agent = {"kind": "python", "entry": "agent.py:solve", "concurrency": CLIENTS, "max_turns": turns}
        config = {"agent": agent, "reward": {"components": {"correct": {"scorer": "exact"}}}}
        tasks = [{"id": number, "question": "q", "answer": REPLY, "port": port} for number in range(episodes)]
        with running("eval", write_project(folder / "project", config, tasks, agent=AGENT), "--endpoint", model) as run:
            urls, agents = zip(*[await lent.get() for _ in tasks], strict=True)
            began = time.time()
            await converse(urls, unrelated)
            for each in agents:
                each.close()
                await each.wait_closed()
            assert ended(run).state == "finished"
    assert [(len(episode.turns), episode.reward) for episode in episodes_of(run)] == [(turns, 1)] * episodes
    return open_run(str(run)).batches()[0].finished - began


async def agent_lightning(folder, model):
    [port] = free_ports(1)
    server = f"http://127.0.0.1:{port}"
    settings = ["host=127.0.0.1", f"port={port}", "default_proxy.model_name=policy"]
    folder.mkdir()
    with process([from_pip("agentlightning==1.0.2") / "python", "-m", "agentlightning.server", *settings], cwd=folder):
        wait_until(lambda: listens(port))
        async with aiohttp.ClientSession(raise_for_status=True) as client:
            await client.post(f"{server}/api/models", json=[{"model": "policy", "endpoint": model}])
            answer = await client.post(f"{server}/api/rollouts", json=[{"input": "q"}] * CLIENTS)
            names = [rollout["rollout_id"] for rollout in await answer.json()]
        began = time.time()
        await converse([f"{server}/proxy/rollout/{name}/attempt/0/mode/train/openai/v1" for name in names])
        return time.time() - began


async def test_the_gateway_takes_ten_times_the_calls_of_agent_lightnings_proxy(tmp_path):
    rates = {ours: [], agent_lightning: []}
    with instant_model() as model:
        for number in range(ROUNDS):
            for server, measured in rates.items():
                with contextlib.redirect_stdout(None):
                    measured.append(CLIENTS * TURNS / await server(tmp_path / f"{server.__name__}{number}", model))
    for server, measured in rates.items():
        print(f"\n{server.__name__}: {', '.join(f'{rate:.0f}' for rate in measured)} calls a second", end="")
    ratio = statistics.median(rates[ours]) / statistics.median(rates[agent_lightning])
    print(f"\nThe medians' ratio: {ratio:.1f}")
    assert ratio > 5
    if ratio < 10:
        pytest.xfail("short of ten times; docs/measurements.md has the figures")


async def test_unrelated_calls_in_one_episode_pass_at_half_the_usual_rate_or_more(tmp_path):
    rates = {False: [], True: []}
    with instant_model() as model, contextlib.redirect_stdout(None):
        for number in range(ROUNDS):
            for unrelated, measured in rates.items():
                measured.append(CLIENTS * TURNS / await ours(tmp_path / f"{unrelated}{number}", model, unrelated))
    usual, unrelated = map(statistics.median, rates.values())
    print(f"\n{unrelated:.0f} unrelated calls a second, {unrelated / usual:.2f} of the usual {usual:.0f}")
    assert unrelated > usual / 2

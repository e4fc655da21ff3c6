"""Has verifiers 0.1.14 evaluate a tool environment against a scripted endpoint, and save to `./out`."""

import asyncio
from pathlib import Path

import verifiers as vf
from aiohttp import web
from datasets import Dataset


def add(a: int, b: int) -> str:
    """Adds two numbers."""
    return str(a + b)


def correct(completion, answer):
    return float(completion[-1]["content"] == answer)


async def reply(request):
    last = (await request.json())["messages"][-1]
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'}}
    message = {"content": last["content"]} if last["role"] == "tool" else {"content": None, "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    usage = {"prompt_tokens": 20, "completion_tokens": 4, "total_tokens": 24}
    return web.json_response(
        {"id": "r", "created": 0, "model": "scripted", "object": "chat.completion", "choices": [choice], "usage": usage}
    )


async def main():
    app = web.Application()
    app.router.add_post("/v1/chat/completions", reply)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    tasks = Dataset.from_list([{"question": f"What is {a} + 2?", "answer": str(a + 2)} for a in (1, 2)])
    environment = vf.ToolEnv(tools=[add], eval_dataset=tasks, rubric=vf.Rubric([correct], weights=[2.0]))
    client = vf.ClientConfig(api_base_url=f"http://127.0.0.1:{runner.addresses[0][1]}/v1")
    await environment.evaluate(client, "scripted", rollouts_per_example=2, save_results=True, results_path=Path("out"))


asyncio.run(main())

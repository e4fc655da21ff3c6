"""An endpoint that answers at once, in a process of its own. As a script, it takes its port."""

import asyncio
import contextlib
import json
import socket
import sys

from aiohttp import web

REPLY = "The file has three failing tests, so I will read the second one next. " * 2


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def instant_model(seconds=0):
    from tests.support.cluster import process
    from tests.support.commands import wait_until
    from workbench.training.launch import free_ports

    [port] = free_ports(1)
    with process([sys.executable, __file__, port, seconds]):
        wait_until(lambda: listens(port))
        yield f"http://127.0.0.1:{port}/v1"


if __name__ == "__main__":
    choice = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
    body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 500, "completion_tokens": 30}}).encode()
    seconds = float(sys.argv[2])

    async def answer(request):
        await request.read()
        if seconds:
            await asyncio.sleep(seconds)
        return web.Response(body=body, content_type="application/json")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=4096, access_log=None, print=None)

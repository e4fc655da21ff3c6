"""A small server that keeps the contract of AgentEvolver's environment service: `world_service.py PORT`.

Each task is a lock whose code is its id's last word. GET /open lists the instances that have not been released.
"""

import asyncio
import os
import sys

from aiohttp import web

SPLITS = {"train": ["lock-3", "lock-7"], "val": ["lock-5"]}
instances, made = {}, []


def answer(data, success=True):
    return web.json_response({"success": success, "data": data})


async def post(request):
    route, body = request.match_info["route"], await request.json()
    if route == "get_env_profile":
        if (split := body["params"]["split"]) not in SPLITS:
            return web.json_response(
                {"detail": f"Traceback (most recent call last):\nKeyError: {split!r}\n"}, status=500
            )
        return answer(SPLITS[split])
    if route == "create":
        instances[body["instance_id"]] = {"code": body["task_id"].rpartition("-")[2], "open": False}
        made.append(body["task_id"])
        state = [{"role": "system", "content": "Open the lock."}, {"role": "user", "content": body["task_id"]}]
        return answer({"state": state, "info": {}})
    if route == "release":
        return answer(None, success=instances.pop(body["instance_id"], None) is not None)
    lock = instances[body["instance_id"]]
    if route == "evaluate":
        return answer(float(lock["open"]) if body["params"]["sparse"] else {"accuracy": 0})
    move = body["messages"]["content"]
    if move == "hang":
        await asyncio.Event().wait()
    if move == "die":
        print("out of keys")
        os._exit(3)
    if move == "break":
        return web.json_response({"detail": "Traceback (most recent call last):\nValueError: jammed\n"}, status=500)
    lock["open"] = move == lock["code"]
    state = [{"role": "assistant", "content": "It opens." if lock["open"] else "Locked.", "tool_calls": []}]
    return answer({"state": state, "reward": 0.0, "is_terminated": lock["open"], "info": {}})


async def healthz(_):
    return web.Response(text="OK")


async def still_open(_):
    return web.json_response({"open": list(instances), "made": made})


app = web.Application()
app.add_routes([web.get("/healthz", healthz), web.get("/open", still_open), web.post("/{route}", post)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), shutdown_timeout=0.1)

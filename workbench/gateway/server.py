"""The gateway's HTTP server. It listens on loopback, and an episode's URL is its only credential."""

import contextlib
import json
import re
import secrets
from collections.abc import AsyncIterator, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import msgspec
from aiohttp import web

from workbench.gateway import chat_completions
from workbench.gateway.calls import CallError
from workbench.gateway.session import Session

PROTOCOLS = [chat_completions]
MOST_BYTES = 64 << 20


@contextlib.asynccontextmanager
async def listening(app: web.Application) -> AsyncIterator[str]:
    """Serves on a free loopback port, and gives the address."""
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _decode(data: bytes) -> dict[str, Any]:
    try:
        try:
            body = msgspec.json.decode(data)
        except msgspec.DecodeError:
            # JavaScript agents that cut text in the middle of an emoji send half a surrogate pair.
            text = json.dumps(json.loads(data), ensure_ascii=False)
            body = msgspec.json.decode(re.sub("[\ud800-\udfff]", "\ufffd", text))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise CallError("invalid", f"The body is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise CallError("invalid", "The body must be a JSON object.")
    return body


def _json(data: Any, status: int = 200) -> web.Response:
    # Official clients retry on some statuses unless told not to, and the gateway has done what retrying can help.
    headers = {"x-should-retry": "false"}
    return web.Response(body=msgspec.json.encode(data), status=status, content_type="application/json", headers=headers)


class Gateway:
    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._address = ""

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator["Gateway"]:
        app = web.Application(client_max_size=MOST_BYTES)
        for protocol in PROTOCOLS:
            app.router.add_post(f"/{{key}}/{protocol.PATH}", partial(self._call, protocol))
        app.router.add_get("/{key}/v1/models", self._models)
        async with listening(app) as self._address:
            yield self

    @contextlib.contextmanager
    def admit(self, session: Session) -> Iterator[str]:
        """Gives the session a URL that works until the block is left."""
        key = secrets.token_urlsafe(24)
        self._sessions[key] = session
        try:
            yield f"{self._address}/{key}"
        finally:
            del self._sessions[key]

    def _session(self, request: web.Request) -> Session:
        session = self._sessions.get(request.match_info["key"])
        if session is None:
            body = chat_completions.error(CallError("invalid", "No episode has this URL. It may have ended."))
            raise web.HTTPNotFound(text=json.dumps(body), content_type="application/json")
        return session

    async def _models(self, request: web.Request) -> web.Response:
        self._session(request)
        model = {"id": "policy", "object": "model", "created": 0, "owned_by": "workbench"}
        return _json({"object": "list", "data": [model]})

    async def _call(self, protocol: ModuleType, request: web.Request) -> web.Response:
        session = self._session(request)
        try:
            body = _decode(await request.read())
            reply = await session.call(protocol.read_request(body))
        except CallError as error:
            return _json(protocol.error(error), 502 if error.kind == "policy" else 400)
        if body.get("stream"):
            return web.Response(text="".join(protocol.events(body, reply)), content_type="text/event-stream")
        return _json(protocol.response(body, reply))

"""What the scorers that call a server share: settings, keys and retries."""

from __future__ import annotations

import asyncio
import json
import math
import os
import random
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from rewards.errors import RewardError, shorten
from rewards.processes.guarded import LONGEST_LINE
from rewards.scorers.base import Scorer

if TYPE_CHECKING:
    import aiohttp

    from rewards.context import Context

PASSING_STATUSES = (408, 409, 425, 429)
LONGEST_BACKOFF = 30
LONGEST_RETRY_AFTER = 300


class Service(Scorer):
    url: str = Field(description="The address to which each episode is posted.")
    api_key_env: str | None = Field(None, description="The environment variable that holds the bearer token.")
    timeout: float = Field(120, gt=0, description="Seconds for one request.")
    retries: int = Field(4, ge=0, description="Further tries after a time-out, a rate limit or a server error.")
    backoff: float = Field(1, ge=0, description="Seconds before the first retry. The wait doubles each time.")
    concurrency: int = Field(8, ge=1, description="How many requests may be open at once.")

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.username or parts.password:
            raise ValueError("the address holds a password, which would be recorded. Use api_key_env instead.")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f'"{url}" is not an address. It must start with http:// or https://.')
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_not_a_key(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("this must be the name of an environment variable, such as JUDGE_API_KEY, not the key.")
        return name

    def _key(self) -> str | None:
        if self.api_key_env is None:
            return None
        if not (key := os.environ.get(self.api_key_env, "").strip()):
            raise RewardError(
                f"the environment variable {self.api_key_env} is not set. Put the key for {self.url} in it."
            )
        return key

    async def check(self, context: Context) -> None:
        self._key()

    async def post(self, url: str, body: object, context: Context, sent: Callable[[], None] = lambda: None) -> Any:
        """The JSON that the server answers. `sent` is called for each request."""
        import aiohttp

        key = self._key()
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        data = json.dumps(body, default=str).encode()
        session = context.shared("http", lambda: aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
        limit = aiohttp.ClientTimeout(total=self.timeout)
        # The slot is kept while waiting, so a server that asks for a pause is not sent other episodes meanwhile.
        async with context.slots(id(self), self.concurrency):
            for attempt in range(self.retries + 1):
                wait = min(self.backoff * 2**attempt, LONGEST_BACKOFF) * random.uniform(1, 1.25)
                sent()
                try:
                    async with session.post(url, data=data, headers=headers, timeout=limit) as reply:
                        text = await _text(reply, url)
                except TimeoutError:
                    fault = f"did not answer within {self.timeout:g} s"
                except aiohttp.ClientError as error:
                    fault = f"cannot be reached: {error}"
                else:
                    # Servers quote a rejected key, and errors are recorded.
                    quoted = shorten(" ".join((text.replace(key, "[key]") if key else text).split()), 200)
                    if reply.status < 300:
                        return _parse(text, url, quoted)
                    fault = f"answered {reply.status}: {quoted}"
                    asked = _retry_after(reply.headers.get("Retry-After", ""))
                    if (reply.status < 500 and reply.status not in PASSING_STATUSES) or asked > LONGEST_RETRY_AFTER:
                        break
                    wait = max(wait, asked)
                if attempt < self.retries:
                    await asyncio.sleep(wait)
        raise RewardError(f"{url} {fault}" + (f" (tried {attempt + 1} times)" if attempt else ""))


async def _text(reply: aiohttp.ClientResponse, url: str) -> str:
    data = bytearray()
    while chunk := await reply.content.readany():
        data += chunk
        if len(data) > LONGEST_LINE:
            raise RewardError(f"{url} answered with more than {LONGEST_LINE >> 20} MB. Check the address.")
    return data.decode(errors="replace")


def _parse(text: str, url: str, quoted: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise RewardError(f'{url} answered "{quoted}", which is not JSON. Check the address.') from None


def _retry_after(header: str) -> float:
    """The header holds either seconds or a date."""
    from email.utils import mktime_tz, parsedate_tz

    try:
        seconds = float(header)
    except ValueError:
        return mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else 0.0
    return seconds if math.isfinite(seconds) else 0.0

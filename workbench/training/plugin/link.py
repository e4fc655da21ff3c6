"""The connection to the supervisor. workbench/supervisor/link.py is its other end."""

from __future__ import annotations

import json
import os
from http.client import HTTPConnection, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit


class Link:
    def __init__(self) -> None:
        self._url = urlsplit(os.environ["WORKBENCH_SUPERVISOR"])

    def post(self, route: str, **body: Any) -> Any:
        # A connection per request: an update can outlast any keep-alive.
        connection = (HTTPSConnection if self._url.scheme == "https" else HTTPConnection)(self._url.netloc)
        try:
            connection.request("POST", f"{self._url.path}/{route}", json.dumps(body).encode())
            response = connection.getresponse()
            data = response.read()
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(f"The supervisor refused {route}: {response.status} {data[:500]!r}")
        return json.loads(data)

    def put(self, step: int, name: str, value: Any = None) -> None:
        self.post("put", step=step, name=name, value=value)

    def get(self, step: int, name: str) -> Any:
        """Waits until the supervisor has it."""
        return self.post("get", step=step, name=name)

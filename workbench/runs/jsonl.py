"""JSON Lines that one process appends to while others read."""

import json
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

from workbench.runs.files import Files

Record = TypeVar("Record")

_CHUNK = 4 << 20


def encode_line(record: Any) -> bytes:
    try:
        return msgspec.json.encode(record) + b"\n"
    except UnicodeEncodeError:
        # A lone surrogate, which an agent can send, has no UTF-8 form.
        text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False)
        return msgspec.json.encode(json.loads(text.encode(errors="replace"))) + b"\n"


class Follower(Generic[Record]):
    """Reads the records that a file has gained since the last call. An unfinished last line waits for its end."""

    def __init__(self, files: Files, name: str, record_type: Any, offset: int = 0) -> None:
        self._files = files
        self._name = name
        self._decoder = msgspec.json.Decoder(record_type)
        self.offset = offset
        self.skipped = 0

    def shrank(self) -> bool:
        return self._files.size(self._name) < self.offset

    def read(self) -> Iterator[tuple[Record, int, int]]:
        """Each new record with its offset and length."""
        pending = b""
        while chunk := self._files.read(self._name, self.offset + len(pending), _CHUNK):
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                start = self.offset
                self.offset += len(line) + 1
                try:
                    yield self._decoder.decode(line), start, len(line) + 1
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    self.skipped += bool(line.strip())
            if len(chunk) < _CHUNK:
                break

    def records(self) -> list[Record]:
        return [record for record, _, _ in self.read()]

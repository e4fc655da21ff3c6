"""Calls between the examiner and the candidate. Data is copied as built-in types; any other object stays behind."""

from __future__ import annotations

import builtins
import json
import os
import sys
from collections import deque
from collections.abc import Callable
from importlib import import_module

TYPE_CHECKING = False  # Importing typing would add a tenth to the time of a short trial.
if TYPE_CHECKING:
    from typing import Any

LONGEST_MESSAGE = 32 << 20
COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
TYPES = {kind.__name__: kind for kind in (bool, int, float, complex, str, bytes, list, tuple, set, frozenset, dict)}
# The library's value types, with the attributes from which each is made again.
VALUES = {
    "builtins.complex": "real imag",
    "builtins.range": "start stop step",
    "builtins.slice": "start stop step",
    "fractions.Fraction": "numerator denominator",
    "datetime.date": "year month day",
    "datetime.time": "hour minute second microsecond tzinfo",
    "datetime.datetime": "year month day hour minute second microsecond tzinfo",
    "datetime.timedelta": "days seconds microseconds",
    "datetime.timezone": "",
    "decimal.Decimal": "",
}


class BrokenError(BaseException):
    """The other process has ended or talks nonsense. Not an Exception, so that tests do not catch it by accident."""


class Remote:
    """An object in the other process. It equals only itself, and has no arithmetic or order that could be rigged."""

    __slots__ = ("_ask", "_handle", "_kind")

    def __init__(self, channel: Channel, handle: int, kind: str) -> None:
        object.__setattr__(self, "_ask", lambda operation, *operands: channel.ask(operation, self, *operands))
        object.__setattr__(self, "_handle", handle)
        object.__setattr__(self, "_kind", kind)

    def __repr__(self) -> str:
        return f"<{self._kind} object>"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result, after = self._ask("call", arguments, keywords)
        for mine, theirs in zip([*arguments, *keywords.values()], after, strict=True):
            if type(mine) in (list, dict, set) and type(theirs) is type(mine) and mine != theirs:
                mine.clear()  # The function changed its argument in place.
                (mine.extend if isinstance(mine, list) else mine.update)(theirs)
        return result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):
            raise AttributeError(name)  # Through these NumPy would hand over a comparison, or read raw memory.
        return self._ask("getattr", name)


def _forward(operation: str) -> Callable[..., Any]:
    return lambda self, *operands: self._ask(operation, *operands)


for _operation in ("setattr", "getitem", "setitem", "delitem", "iter", "next", "len", "bool", "str", "instancecheck"):
    setattr(Remote, f"__{_operation}__", _forward(_operation))


class Channel:
    def __init__(self, incoming: int, outgoing: int, perform: Callable[..., Any]) -> None:
        self.broken = False
        self._incoming, self._outgoing = os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")
        self._perform = perform
        self._lent: dict[int, Any] = {}
        self._borrowed: dict[int, Remote] = {}
        self._errors: dict[str, type[Exception]] = {}

    def ask(self, operation: str, *operands: Any) -> Any:
        self._send("ask", (operation, *operands))
        kind, value = self.serve()
        if kind == "value":
            return value
        error_type, message = value
        if not (isinstance(error_type, type) and issubclass(error_type, Exception)):
            error_type = RuntimeError
        if issubclass(error_type, StopIteration) and operation != "next":
            # Inside all(map(f, cases)) it would end the loop, and so pass the test.
            error_type, message = RuntimeError, "StopIteration"
        raise error_type(message)

    def serve(self) -> tuple[str, Any]:
        """Answer the other side's requests until it sends a reply."""
        while (message := self._receive())[0] == "ask":
            try:
                self._send("value", self._perform(*message[1]))
            except BrokenError:
                raise
            except BaseException as error:
                text = str(error) if isinstance(error, Exception) else repr(error)
                self._send("error", (type(error), text[:500]))
        return message

    def _send(self, kind: str, value: Any) -> None:
        line = json.dumps([kind, self._encode(value)]).encode() + b"\n"
        try:
            self._outgoing.write(line)
            self._outgoing.flush()
        except OSError:
            self.broken = True
            raise BrokenError from None

    def _receive(self) -> tuple[str, Any]:
        try:
            kind, value = json.loads(self._incoming.readline(LONGEST_MESSAGE))
            return kind, self._decode(value)
        except Exception:
            self.broken = True
            raise BrokenError from None

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if kind is Remote:
            return ["yours", value._handle]
        if value is None or isinstance(value, bool | str | float):
            return value
        if isinstance(value, int):
            return value if int.bit_length(value) < 64 else ["int", hex(value)]
        if isinstance(value, bytes | bytearray):
            return ["bytes", value.hex()]
        if isinstance(value, dict):
            return ["dict", *([self._encode(key), self._encode(each)] for key, each in value.items())]
        for name, collection in COLLECTIONS.items():
            if isinstance(value, collection):
                return [name, *map(self._encode, value)]
        if (name := f"{kind.__module__}.{kind.__name__}") in VALUES:
            parts = [getattr(value, part) for part in VALUES[name].split()]
            parts = parts or [value.utcoffset(None) if kind.__name__ == "timezone" else str(value)]
            return ["value", name, *map(self._encode, parts)]
        if kind.__module__ == "numpy" and hasattr(value, "tolist"):
            return self._encode(value.tolist())
        if kind is type and value in TYPES.values():
            return ["type", value.__name__]
        if isinstance(value, type) and issubclass(value, BaseException):
            base = next(parent for parent in value.__mro__ if parent.__module__ == "builtins")
            return ["exception", value.__name__, base.__name__]
        self._lent[id(value)] = value
        return ["mine", id(value), kind.__name__]

    def _decode(self, data: Any) -> Any:
        """The data may be forged, so this makes nothing but the types that it names."""
        if not isinstance(data, list):
            return data
        tag, *parts = data
        if tag in COLLECTIONS:
            return COLLECTIONS[tag](map(self._decode, parts))
        if tag == "dict":
            return {self._decode(key): self._decode(each) for key, each in parts}
        if tag == "int":
            return int(parts[0], 16)
        if tag == "bytes":
            return bytes.fromhex(parts[0])
        if tag == "value" and parts[0] in VALUES:
            module, name = parts[0].split(".")
            return getattr(import_module(module), name)(*map(self._decode, parts[1:]))
        if tag == "type":
            return TYPES[parts[0]]
        if tag == "exception":
            return self._error_type(*parts)
        if tag == "yours":
            return self._lent[parts[0]]
        if tag == "mine":
            return self._borrowed.setdefault(parts[0], Remote(self, parts[0], str(parts[1])[:80]))
        raise ValueError(tag)

    def _error_type(self, name: str, base_name: str) -> type[Exception]:
        base = getattr(builtins, base_name, None)
        if not (isinstance(base, type) and issubclass(base, Exception)):
            return RuntimeError
        if issubclass(base, UnicodeError | ExceptionGroup):
            base = UnicodeError if issubclass(base, UnicodeError) else Exception  # Others need more than a message.
        return base if name == base_name else self._errors.setdefault(name, type(name, (base,), {}))


def open_channel(perform: Callable[..., Any]) -> Channel:
    """On the two descriptors that the command line names."""
    return Channel(int(sys.argv[1]), int(sys.argv[2]), perform)


def call(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, list[Any]]:
    """The result, and the arguments as the function left them."""
    result = function(*arguments, **keywords)
    return result, [each if type(each) in (list, dict, set) else None for each in (*arguments, *keywords.values())]

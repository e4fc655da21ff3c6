"""Parsing Python source from any thread."""

import ast
import threading

# Python 3.11.0 to 3.11.7 shares one recursion counter between threads, so two overlapping parses can raise SystemError
# (CPython's gh-106905).
_PARSING = threading.Lock()


def parse_python(source: str | bytes, file_name: str = "<unknown>") -> ast.Module:
    """Does what `ast.parse` does, one thread at a time."""
    with _PARSING:
        return ast.parse(source, file_name)

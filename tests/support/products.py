"""The real agent products, and a scripted policy that can use each one's tools."""

import json
import shutil
import sys

import pytest

from tests.support.commands import lwb
from workbench.agents.products import PRODUCTS, RELEASES
from workbench.agents.products.harness import Harness

HARNESSES = [product.release.kind for product in PRODUCTS if issubclass(product, Harness)]
FRAMEWORKS = [kind for kind in RELEASES if kind not in HARNESSES]
_SHELLS = ("shell", "bash", "Bash", "terminal", "exec_command")


def each(kinds, quick=()):
    return [pytest.param(kind, marks=[] if kind in quick else [pytest.mark.long]) for kind in kinds]


def sandboxed(kind):
    """Installs the product unless $LWB_AGENTS has it, and gives the settings that run it with no network."""
    if shutil.which("bwrap") is None:
        pytest.skip("bubblewrap is not installed")
    if kind == "smolagents":
        return {"kind": kind, "place": "sandbox", "python": sys.executable}  # The dev extra has it.
    lwb("agents", "install", kind, timeout=1800)
    return {"kind": kind, "place": "sandbox"}


def calling(*calls, content="", **more):
    """A reply with these pairs of a tool's name and its arguments."""
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    calls = [{"id": None, "type": "function", "function": function} for function in functions]
    return {"role": "assistant", "content": content, "tool_calls": calls} | more


def shell_call(tools, command):
    functions = {tool["function"]["name"]: tool["function"] for tool in tools}
    name = next(name for name in _SHELLS if name in functions)
    required = functions[name]["parameters"]["required"]
    return name, {key: command if key in ("command", "cmd") else "Run it" for key in required}


def answering(tools, text):
    """smolagents ends only through a tool."""
    if any(tool["function"]["name"] == "final_answer" for tool in tools or ()):
        return calling(("final_answer", {"answer": text}))
    return text


def replies_in(body):
    return sum(message["role"] == "assistant" for message in body["messages"])

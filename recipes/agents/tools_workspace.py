"""The agent's tools, as plain functions. They do whatever the policy says, so keep `agent.place: sandbox`."""

import subprocess
from pathlib import Path


def write_file(path: str, content: str) -> str:
    """Writes a file in the working folder.

    Args:
        path: The file's name.
        content: All of its text.
    """
    try:
        Path(path).write_text(content, encoding="utf-8")
    except (OSError, ValueError) as error:
        return f"Error: {error}"
    return f"Wrote {path}."


def shell(command: str) -> str:
    """Runs a command in the working folder, and gives what it printed.

    Args:
        command: A line for the shell.
    """
    try:
        done = subprocess.run(["sh", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (subprocess.TimeoutExpired, OSError, ValueError) as error:
        return f"Error: {error}"
    return f"{(done.stdout + done.stderr).decode(errors='replace')[-2000:]}\nExit status: {done.returncode}"


TOOLS = [write_file, shell]

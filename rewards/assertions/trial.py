"""One trial: an examiner and a candidate, each in a sandbox of its own, joined by two pipes."""

import asyncio
import json
import os
from contextlib import AsyncExitStack, ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rewards.assertions.plan import Plan
from rewards.errors import RewardError
from rewards.processes.guarded import Guarded
from rewards.sandbox import Limits, Sandbox

SCRIPTS = Path(__file__).resolve().parent
START_SECONDS = 120


@dataclass(frozen=True)
class Program:
    """The model's code: sources to run in order, and then a file in its workspace."""

    module: str
    sources: list[str]
    workspace: Path | None = None
    file: str | None = None


@dataclass
class Outcome:
    held: int = 0
    faults: list[str] = field(default_factory=list)


async def run_trial(sandbox: Sandbox, plan: Plan, program: Program, limits: Limits, timeout: float) -> Outcome:
    """Whatever happens once the model's code is loaded is its own doing. A fault before then raises RewardError."""
    workspace = [program.workspace] if program.workspace else []
    async with AsyncExitStack() as running:
        with ExitStack() as our_ends:
            (asked, ask), (answered, answer) = os.pipe(), os.pipe()
            for descriptor in (asked, ask, answered, answer):
                our_ends.callback(os.close, descriptor)

            async def start(script: str, pipes: tuple[int, int], readable: list[Path]) -> Guarded:
                command = [sandbox.python, "-s", "-W", "ignore", str(SCRIPTS / script), *map(str, pipes)]
                process = await sandbox.start(command, readable=[SCRIPTS, *readable], pass_fds=pipes, limits=limits)
                running.push_async_callback(process.stop)
                return process

            candidate = await start("candidate.py", (asked, answer), workspace)
            candidate.stdin.close()
            candidate.discard_output()
            examiner = await start("examiner.py", (answered, ask), [])
        path = str(program.workspace / program.file) if program.workspace and program.file else None
        request = asdict(plan) | {"module": program.module, "sources": program.sources, "path": path}
        examiner.stdin.write(json.dumps(request).encode() + b"\n")
        await _wait_until_ready(examiner, candidate)
        outcome = await _collect(examiner, plan.checks, timeout)
        if outcome.faults:
            last_words = (await candidate.stop()).stderr.rstrip().rpartition("\n")[2]
            if last_words.startswith("sandbox: "):
                outcome.faults.append(last_words[:200])
        return outcome


async def _wait_until_ready(examiner: Guarded, candidate: Guarded) -> None:
    try:
        line = await asyncio.wait_for(examiner.stdout.readline(), START_SECONDS)
    except TimeoutError:
        raise RewardError(f"the sandbox did not start within {START_SECONDS} s") from None
    if not line:
        said = [(await process.stop()).stderr.strip() for process in (candidate, examiner)]
        raise RewardError(f"the sandbox did not start: {(said[0] or said[1]).rpartition(chr(10))[2]}")
    if (event := json.loads(line))["event"] == "invalid":
        raise RewardError(f"the tests cannot be set up: {event['fault']}. Correct them, or install what they import.")


async def _collect(examiner: Guarded, checks: int, timeout: float) -> Outcome:
    outcome = Outcome()
    try:
        async with asyncio.timeout(timeout):
            for _ in range(checks):
                if not (line := await examiner.stdout.readline()).endswith(b"\n"):
                    outcome.faults = outcome.faults or ["the tests were cut short"]
                    break
                event = json.loads(line)
                if event["event"] == "checked" and event["fault"] is None:
                    outcome.held += 1
                else:
                    outcome.faults.append(event["fault"])
    except TimeoutError:
        outcome.faults.append(f"timed out after {timeout:g} s")
    return outcome

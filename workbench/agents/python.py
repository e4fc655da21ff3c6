"""The agent that is a Python function of the user's."""

import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import field_validator

from rewards.local_imports import with_local_imports
from rewards.python_source import parse_python
from workbench.agents.kind import Assignment, Outcome, Runner, Site
from workbench.agents.placed import PlacedAgent
from workbench.agents.places.place import AgentLaunch, Program
from workbench.agents.task_argument import TaskArgument
from workbench.base.errors import InputError
from workbench.tasks.task import Task


class EntryAgent(PlacedAgent):
    """Something that a Python file of the user's defines."""

    example: ClassVar[str]
    definition: ClassVar[str]

    entry: str

    @field_validator("entry")
    @classmethod
    def _file_and_function(cls, entry: str | None) -> str | None:
        if entry is None:
            return None
        file, _, function = entry.rpartition(":")
        if not file or not function.isidentifier():
            raise ValueError(f'"{entry}" should be a file and a name in it, as in {cls.example}.')
        return entry

    def _target(self, project: Path) -> tuple[Path, str]:
        file, _, function = self.entry.rpartition(":")
        return (project / Path(file).expanduser()).resolve(), function

    def check(self, project: Path) -> None:
        file, function = self._target(project)
        try:
            source = file.read_bytes()
            parse_python(source, str(file))
        except OSError as error:
            raise InputError(
                f"agent.entry: {file}: {error.strerror}. Paths are relative to the config's folder."
            ) from None
        except SyntaxError as error:
            raise InputError(f"{file}:{error.lineno}: {error.msg}. Fix the agent's code.") from None
        if function.encode() not in source and b"import *" not in source:
            definition = self.definition.format(function)
            raise InputError(f"agent.entry: {file} has no {function}. Define `{definition}` there.")

    def _program(self, site: Site) -> Program:
        file, function = self._target(site.project)
        return Program(site.python, (str(file), function), with_local_imports([file], [file.parent]))

    def _launch(self, task: Task) -> AgentLaunch:
        return AgentLaunch()

    @contextlib.asynccontextmanager
    async def runner(self, site: Site) -> AsyncIterator[Runner]:
        async with self.open_place(site, self._program(site)) as place:

            async def run(assignment: Assignment) -> Outcome:
                ended = await place(assignment, lambda _: self._launch(assignment.task))
                try:
                    response = json.loads(ended.result or "null")
                except json.JSONDecodeError:
                    return Outcome(crash=ended.crash or "Its response is longer than 16 MB.", output=ended.output)
                return Outcome(response, ended.crash, ended.output)

            yield run


class PythonAgent(EntryAgent):
    """A function `solve(task)`, plain or async, that runs in a process of its own."""

    example = "agent.py:solve"
    definition = "def {}(task):"

    kind: Literal["python"] = "python"
    entry: str
    """The file and the function, as in agent.py:solve."""

    @contextlib.asynccontextmanager
    async def runner(self, site: Site) -> AsyncIterator[Runner]:
        argument = TaskArgument(*self._target(site.project))
        async with super().runner(site) as run:

            async def explaining(assignment: Assignment) -> Outcome:
                outcome = await run(assignment)
                return replace(outcome, crash=outcome.crash and argument.explained(outcome.crash, outcome.output))

            yield explaining

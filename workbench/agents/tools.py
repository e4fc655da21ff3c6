"""The agent that needs no code but its tools."""

import asyncio
import contextlib
import importlib
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from rewards.local_imports import with_local_imports
from rewards.python_source import parse_python
from workbench.agents.command import located, program_files
from workbench.agents.kind import Runner, Site
from workbench.agents.placed import PlacedAgent
from workbench.agents.places.place import Program
from workbench.agents.services.settings import ServiceName
from workbench.agents.tool_use.settings import McpServer, SimulatedUser, require_key
from workbench.base.errors import InputError

_NO_FUNCTIONS = Path(__file__).parents[1] / "base" / "processes" / "frameworks" / "no_functions.py"


class ToolsAgent(PlacedAgent):
    """A built-in loop in which the policy calls your Python functions and MCP servers, until it answers."""

    kind: Literal["tools"] = "tools"
    functions: str | None = None
    """A Python file. Each function in it without a leading underscore is a tool, or each in its list TOOLS."""
    mcp: dict[ServiceName, McpServer] = {}
    """MCP servers, by name."""
    user: SimulatedUser | None = None
    max_result: PositiveInt = 20_000
    """The maximum number of characters in a tool's result. A longer one is cut in the middle, with a note."""

    @model_validator(mode="after")
    def _has_tools(self) -> Self:
        if not self.functions and not self.mcp:
            raise ValueError("missing tools. Set functions to a Python file, or add a server under mcp.")
        return self

    @property
    def travels(self) -> bool:
        has_keys = any(server.api_key_env for server in self.mcp.values())
        return super().travels and self.user is None and not has_keys

    def check(self, project: Path) -> None:
        if self.functions:
            file = project / Path(self.functions).expanduser()
            try:
                parse_python(file.read_bytes(), str(file))
            except OSError as error:
                fix = "Name only the file, relative to the config's folder."
                raise InputError(f"agent.functions: {file}: {error.strerror}. {fix}") from None
            except SyntaxError as error:
                raise InputError(f"{file}:{error.lineno}: {error.msg}. Fix the tools' code.") from None
        for name, server in self.mcp.items():
            require_key(f"agent.mcp.{name}", server.api_key_env)
            program = located(server.command, project)[0] if server.command else "python"
            is_here = server.shared or self.chosen_place in ("local", "sandbox")
            if is_here and program != "python" and shutil.which(program) is None:
                cause = f"{program} is not an executable on the PATH or in the config's folder."
                raise InputError(f"agent.mcp.{name}.command: {cause}")
        if self.user:
            require_key("agent.user", self.user.api_key_env)

    def _program(self, site: Site) -> Program | None:
        fresh = [server.command for server in self.mcp.values() if server.command and not server.shared]
        if not self.functions and not fresh and self.chosen_place != "harbor":
            return None
        file = (site.project / Path(self.functions).expanduser()).resolve() if self.functions else _NO_FUNCTIONS
        files = with_local_imports([file], [file.parent])
        files += [each for command in fresh for each in program_files(command, site.project)]
        return Program(site.python, (str(file), "__dict__", "tools"), list(dict.fromkeys(files)))

    def _located(self, server: McpServer, site: Site) -> McpServer:
        argv = located(server.command, site.project)
        # A sandbox or container shows the run's copy of a file in the original's place.
        if server.shared or self.chosen_place == "local":
            argv = [str(site.copies.get(Path(word), word)) for word in argv]
        return server.model_copy(update={"command": argv})

    @contextlib.asynccontextmanager
    async def runner(self, site: Site) -> AsyncIterator[Runner]:
        from workbench.agents.tool_use.toolbox import Toolbox
        from workbench.agents.tool_use.user import user_sides

        if self.mcp:
            await asyncio.to_thread(importlib.import_module, "workbench.agents.tool_use.mcp_client")
        servers = {name: self._located(server, site) for name, server in self.mcp.items()}
        program = self._program(site)
        async with (
            self.open_place(site, program) if program else contextlib.nullcontext() as place,
            user_sides(self.user) as user_of,
            contextlib.aclosing(Toolbox(site, place, servers, self.pass_env)) as toolbox,
        ):
            yield lambda assignment: toolbox.run(assignment, user_of(assignment), self.max_result)

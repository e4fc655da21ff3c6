"""Finds the user's agent, tools and reward among the folder's files. They are read, and never run."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewards.processes.conventions import names_its_inputs
from rewards.python_source import parse_python
from workbench.base.log import logged

_AGENT_NAMES = ("solve", "agent", "run", "run_agent", "run_episode", "rollout")
_REWARD_FILES = ("rewards.py", "reward.py")
_OF_OTHER_TRAINERS = {"completions", "solution_str", "solution_strs", "reward_input", "reward_inputs", "ground_truth"}
_EPISODE_KEYS = {"response", "reference", "messages", "fields", "workspace"}
_MEANS_SOLVED = re.compile(r"correct|accura|match|success|solved|same|exec")
_IS_A_BONUS = re.compile(r"format|length|style|penalty|bonus")


@dataclass(frozen=True)
class _Function:
    name: str
    required: list[str]
    """The parameters that have no default."""
    uses: set[str]
    """The other names in its body."""
    strings: set[str]


def _statements(file: Path) -> list[ast.stmt]:
    if file.is_file():
        with logged(OSError, SyntaxError, ValueError, RecursionError):
            return parse_python(file.read_bytes()).body
    return []


def _functions(file: Path) -> list[_Function]:
    """The public ones."""
    found = []
    for node in _statements(file):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.name.startswith("_"):
            parameters = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
            inner = list(ast.walk(node))
            uses = {each.id for each in inner if isinstance(each, ast.Name)} - {node.name}
            strings = {each.value for each in inner if isinstance(each, ast.Constant) and isinstance(each.value, str)}
            found.append(_Function(node.name, parameters[: len(parameters) - len(node.args.defaults)], uses, strings))
    return found


def _without_helpers(functions: list[_Function], callers: list[_Function]) -> list[_Function]:
    return [each for each in functions if not any(each.name in caller.uses for caller in callers)]


def _agent_function(file: Path) -> str | None:
    functions = _functions(file)
    takers = [each for each in functions if len(each.required) == 1]
    with_task = [each for each in takers if each.required == ["task"]]
    usual = [each for name in _AGENT_NAMES for each in takers if each.name == name]
    uncalled = _without_helpers(takers, functions)
    likely = [each for each in usual if each in with_task] or _without_helpers(with_task, takers) or usual or with_task
    if likely:
        return likely[0].name
    return uncalled[0].name if len(uncalled) == 1 else None


def _has_tools(file: Path) -> bool:
    assigned = (node for node in _statements(file) if isinstance(node, ast.Assign | ast.AnnAssign))
    names = {each.id for node in assigned for each in ast.walk(node) if isinstance(each, ast.Name)}
    return "TOOLS" in names or bool(_functions(file))


def agent_in(folder: Path) -> dict[str, Any]:
    if function := _agent_function(folder / "agent.py"):
        return {"kind": "python", "entry": f"agent.py:{function}"}
    return {"kind": "tools", "functions": "tools.py"} if _has_tools(folder / "tools.py") else {"kind": "chat"}


def _is_a_reward(function: _Function) -> bool:
    takes_an_episode = len(function.required) == 1 and bool(_EPISODE_KEYS & function.strings)
    is_foreign = bool(_OF_OTHER_TRAINERS & set(function.required))
    return takes_an_episode or function.required == ["episode"] or is_foreign or names_its_inputs(function.required)


def rewards_in(folder: Path) -> list[str]:
    """The entry of each function that scores an episode. The one most likely to mean solved comes first."""
    entries: list[str] = []
    for file in _REWARD_FILES:
        rewards = list(filter(_is_a_reward, _functions(folder / file)))
        names = [each.name for each in _without_helpers(rewards, rewards)]
        names.sort(key=lambda name: (bool(_IS_A_BONUS.search(name)), not _MEANS_SOLVED.search(name)))
        entries += [f"{file}:{name}" for name in names]
    return entries


def unused_files(folder: Path) -> list[tuple[str, str]]:
    """For each file that has a usual name and still cannot be used: why not, and the fix."""
    found = []
    if (folder / "agent.py").is_file() and not _agent_function(folder / "agent.py"):
        found.append(("No function in agent.py was recognised as the agent.", "Name it in the Agent step."))
    if not rewards_in(folder):
        found += [
            (f"No function in {file} was recognised as a reward.", "Write it as `def score(response, reference)`.")
            for file in _REWARD_FILES
            if (folder / file).is_file()
        ]
    return found

"""Reading a task's tests: which statements are checks, and which names come from the model's code."""

import ast
import builtins
import symtable
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from rewards.errors import RewardError
from rewards.python_source import parse_python

FILE_NAME = "<task>"
# Datasets are full of invalid escapes, and a warning would be printed over the user's screen.
warnings.filterwarnings("ignore", module=FILE_NAME)

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Plan:
    prelude: str
    """Trusted code that runs before the model's is loaded, so that its failure is the task's fault."""
    names: list[str]
    """All that the tests take from the model's code."""
    steps: list[tuple[str, bool]]
    """Each statement, and whether it counts as a check."""

    @property
    def checks(self) -> int:
        return sum(counted for _, counted in self.steps)


def parse(source: str) -> ast.Module | None:
    try:
        return parse_python(source, FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def make_plan(tests: str, *, module: str, stub: str = "", entry_point: str | None = None) -> Plan:
    """`stub` is code that came with the task. Tests use its helpers, not the model's versions of them."""
    if (tree := parse(tests)) is None:
        raise RewardError("the reference is not valid Python. For the code scorer it must hold assertions.")
    statements = _with_calls(tree.body, entry_point)
    checkers = {node.name for node in statements if isinstance(node, Definition) and _asserts(node, set())}
    steps = [(ast.unparse(node), not isinstance(node, Definition) and _asserts(node, checkers)) for node in statements]
    if not any(counted for _, counted in steps):
        raise RewardError("the reference has no assertion that would run, so any code would pass. Add assertions.")
    imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    prelude = [stub, *(ast.unparse(node) for node in imports if module not in _imported(node))]

    nodes = [node for statement in statements for node in ast.walk(statement)]
    dotted = [(n.value.id, n.attr) for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)]
    free = _free_names("\n".join([stub, *(source for source, _ in steps)]))
    libraries = {name for name, _ in dotted if name in free and name in sys.stdlib_module_names}
    names = {name for name in free - libraries if not hasattr(builtins, name) and name != module}
    aliases = {a.asname or a.name for n in nodes if isinstance(n, ast.Import) for a in n.names if a.name == module}
    names |= {attribute for name, attribute in dotted if name in aliases}
    names |= {a.name for n in nodes if isinstance(n, ast.ImportFrom) and n.module == module for a in n.names} - {"*"}
    if entry_point:
        names.add(entry_point)
    elif not names:
        # The tests call nothing but built-in names, so the task is to define one: its own `sum`, say.
        names = _innermost_call(statements)
    if not names:
        raise RewardError("the reference's assertions use nothing from the response, so they cannot test it.")
    return Plan("\n".join([*prelude, *(f"import {name}" for name in sorted(libraries))]), sorted(names), steps)


def _with_calls(statements: list[ast.stmt], entry_point: str | None) -> list[ast.stmt]:
    """Add calls of the test functions that nothing calls. HumanEval's `check` is opened up into its statements."""
    used = {node.id for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name)}
    added: list[ast.stmt] = []
    for function in statements:
        if not isinstance(function, ast.FunctionDef) or function.name in used:
            continue
        parameters = [argument.arg for argument in function.args.args]
        if function.name.startswith("test") and not parameters:
            added += parse_python(f"{function.name}()").body
        elif function.name == "check" and len(parameters) == 1:
            if not entry_point:
                raise RewardError('the reference defines check(), but the task has no "entry_point" to pass to it.')
            if any(isinstance(node, ast.Return | ast.Nonlocal) for node in ast.walk(function)):
                added += parse_python(f"check({entry_point})").body
            else:
                added += [*parse_python(f"{parameters[0]} = {entry_point}").body, *function.body]
    return statements + added


def _asserts(statement: ast.stmt, checkers: set[str]) -> bool:
    """`assert True` is left out: it would give every response a share of the score."""
    return any(
        (isinstance(node, ast.Assert) and not (isinstance(node.test, ast.Constant) and node.test.value))
        or isinstance(node, ast.Raise)
        or (isinstance(node, ast.Name) and node.id in checkers)
        or (isinstance(node, ast.Attribute) and node.attr.startswith(("assert", "raises")))
        for node in ast.walk(statement)
    )


def _imported(node: ast.Import | ast.ImportFrom) -> list[str | None]:
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]


def _free_names(source: str) -> set[str]:
    def tables(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
        yield table
        for child in table.get_children():
            yield from tables(child)

    try:
        top = symtable.symtable(source, FILE_NAME, "exec")
    except SyntaxError as error:
        raise RewardError(f"the reference is not valid Python: {error.msg}") from None
    bound = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    read = {s.get_name() for table in tables(top) for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return read - bound


def _innermost_call(statements: list[ast.stmt]) -> set[str]:
    """The function under test in `assert abs(sum(1, 2) - 3) < 1`: the others only dress its result."""
    test = next((node.test for node in statements if isinstance(node, ast.Assert)), None)
    if test is None:
        return set()
    subject = test.left if isinstance(test, ast.Compare) else test
    called = [n.func.id for n in ast.walk(subject) if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)]
    return set(called[-1:])

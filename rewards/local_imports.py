"""Which of the user's own files a Python file depends on."""

import ast
from collections.abc import Iterator
from pathlib import Path

from rewards.python_source import parse_python


def module_files(folder: Path, module: str) -> list[Path]:
    """The files under `folder` that importing a dotted name would run."""
    parts = [part for part in module.split(".") if part]
    packages = [folder.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
    candidates = [path for package in packages for path in (package / "__init__.py", package.with_suffix(".py"))]
    return [path for path in candidates if path.is_file()]


def with_local_imports(files: list[Path], folders: list[Path]) -> list[Path]:
    """The files, followed by all that they import from these folders, directly or not."""
    found = list(files)
    for path in found:
        found.extend(new for new in dict.fromkeys(_imports(path, folders)) if new not in found)
    return found


def package_root(path: Path) -> Path | None:
    """For a file with relative imports, the outermost package that it lies in or reaches."""
    level = max((node.level for node in _nodes(path) if isinstance(node, ast.ImportFrom)), default=0)
    if not 0 < level < len(path.parents):
        return None
    root = path.parents[level - 1]
    while (root.parent / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return root


def _nodes(path: Path) -> Iterator[ast.AST]:
    try:
        return ast.walk(parse_python(path.read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return iter(())  # Loading the file reports this, with its line.


def _imports(path: Path, folders: list[Path]) -> Iterator[Path]:
    for node in _nodes(path):
        if isinstance(node, ast.Import):
            roots, modules = folders, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            roots = list(path.parents)[node.level - 1 : node.level] if node.level else folders
            modules = [f"{node.module or ''}.{alias.name}" for alias in node.names]
            modules += ["__init__"] if node.level and not node.module else []
        else:
            continue
        yield from (file for root in roots for module in modules for file in module_files(root, module))

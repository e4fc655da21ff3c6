"""Runs every check, and goes on after one has failed."""

from collections.abc import Callable, Collection

from workbench.config.project import Project
from workbench.errors import WorkbenchError
from workbench.health.checks import CHECKS, Check
from workbench.health.result import Finding, Result, fail, warn
from workbench.health.subject import Subject


def _make(check: Check, subject: Subject, earlier: list[Result]) -> Finding | None:
    try:
        return check.run(subject)
    except WorkbenchError as error:
        finding = Finding.of_error(error)
    except Exception as error:
        return fail(f"The check itself failed: {type(error).__name__}: {error}", "Please report this as a bug.")
    if cause := next((result for result in earlier if result.message == finding.message), None):
        return warn(f"Not checked, because {cause.name} failed.", "")
    return finding


def run_checks(
    project: Project,
    on_result: Callable[[Result], None] | None = None,
    *,
    on_start: Callable[[str], None] | None = None,
    only: Collection[str] | None = None,
) -> list[Result]:
    """Blocks, so call it off any event loop. A callback that raises ends it. `only` holds names from CHECKS."""
    subject = Subject(project)
    results: list[Result] = []
    for check in CHECKS:
        if only is not None and check.name not in only:
            continue
        if on_start:
            on_start(check.name)
        if finding := _make(check, subject, results):
            results.append(finding.named(check.name))
            if on_result:
                on_result(results[-1])
    return results

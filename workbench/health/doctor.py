"""Runs every check, and goes on after one has failed."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from workbench.config.loading import FILE_NAME
from workbench.config.project import Project
from workbench.errors import WorkbenchError
from workbench.health.checks import CHECKS, Check
from workbench.health.checks.hardware import gpus_of
from workbench.health.checks.stack import packages_in
from workbench.health.machine import survey_machine
from workbench.health.result import Finding, Result, fail, ok, warn
from workbench.health.subject import Subject
from workbench.training.cards import GIB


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


def check_machine(folder: Path) -> list[Result]:
    """What can be said of a new machine before there is a config."""
    machine = survey_machine(folder)
    try:
        packages = packages_in(sys.executable)
    except WorkbenchError as error:
        packages = replace(Finding.of_error(error), status="warn")
    findings = {
        "gpus": gpus_of(machine, "auto"),
        "ram": ok(f"{machine.ram_free / GIB:.1f} of {machine.ram / GIB:.1f} GiB are free."),
        "disk": ok(f"{folder} has {machine.disk_free / GIB:,.1f} GiB free."),
        "packages": packages,
        "config": warn(f"There is no {FILE_NAME} here, so only the machine was checked.", "Make one with `lwb init`."),
    }
    return [finding.named(name) for name, finding in findings.items()]

"""The quick checks that come before a run's folder is made. None of them runs the user's code or imports torch."""

from workbench.config.project import Project
from workbench.errors import InputError
from workbench.health.checks import CHECKS
from workbench.health.result import Result
from workbench.health.subject import Subject
from workbench.runs.records import Evaluation


def preflight(project: Project, evaluation: Evaluation | None) -> list[Result]:
    """Returns the warnings. Raises InputError for a fault in the set-up, and WorkbenchError for a missing package."""
    subject = Subject(project, evaluation, quick=True)
    due = ("every run",) if evaluation and evaluation.endpoint else ("every run", "a local model")
    warnings = []
    for check in CHECKS:
        finding = check.run(subject) if check.before in due else None
        if finding and finding.status == "fail":
            raise InputError(f"{finding.message} {finding.fix}")
        if finding and finding.status == "warn":
            warnings.append(finding.named(check.name))
    return warnings

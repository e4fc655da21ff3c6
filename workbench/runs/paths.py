"""Where a run and its project lie on the run's own machine."""

from pathlib import Path

from workbench.runs.run import Run


def run_path(run: Run) -> Path:
    files = run.files
    return Path(files.location.removeprefix(f"{files.link.host}:") if files.link else files.location)


def project_path(run: Run) -> Path:
    return run_path(run) / (run.info.project or ".")


def reproducing_config(run: Run) -> str:
    """Where a recorded config is copied to be run again, since its paths start from the project's folder."""
    return str(project_path(run) / "reproduce.yaml")

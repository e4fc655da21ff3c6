"""The demo: a recipe, made in its run's folder and trained like any other project."""

import asyncio
import contextlib
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from workbench import control
from workbench.agents.products.installing import install
from workbench.base.errors import WorkbenchError, explaining_os_errors
from workbench.base.installing import OnProgress, Progress
from workbench.base.log import logged
from workbench.base.scratch import scratch_folder
from workbench.config import editing
from workbench.config.installations import needed_releases
from workbench.config.loading import load_project
from workbench.config.project import Project
from workbench.config.runners import project_runner
from workbench.recipes.catalog import FOLDER, find
from workbench.recipes.configuring import agent_kind, preset_name
from workbench.recipes.making import create
from workbench.recipes.prefetch import start_prefetch
from workbench.runs.locate import is_run
from workbench.training.gpus import detect_gpus
from workbench.training.installation import require
from workbench.training.runtime.building import build, default_folder
from workbench.training.runtime.pins import WANTED, flavour_for

_STEPS = 24
_HELD_OUT = 32
"""Half of the calculator's test tasks. They show its gain clearly, and the first step has to wait for them."""


@dataclass(frozen=True)
class DemoChoice:
    """The options of `lwb recipe`."""

    recipe: str
    agent: str | None = None
    hardware: str | None = None
    source: Path | None = None


@contextlib.contextmanager
def _run_folder(output: Path | None, name: str) -> Iterator[Path]:
    """A demo that does not start leaves the folder free for another try."""
    folder = (output or control.new_folder(user_data_path("lightning-workbench") / "runs", name)).resolve()
    control.check_free(folder)
    try:
        yield folder
    except BaseException:
        # Once the run has begun, as before a late Ctrl+C, the project is its own.
        if not is_run(folder):
            shutil.rmtree(folder / "project", ignore_errors=True)
        raise


def start(output: Path | None = None, seed: int = 0, settings: Sequence[str] = ()) -> Path:
    """The calculator, which needs no download but the model. Returns the run's folder."""
    require(sys.executable)
    with _run_folder(output, "demo") as folder:
        with explaining_os_errors(folder, "A run needs a folder that it can write to."):
            template = FOLDER / "calculator" / "project"
            shutil.copytree(template, folder / "project", ignore=shutil.ignore_patterns("__pycache__"))
        own = [f"training.seed={seed}", f"evaluation.limit={_HELD_OUT}"]
        own += ["hardware.gpus=1"] if detect_gpus() else []
        started = control.start(project := load_project(folder / "project", [*own, *settings]), folder)
    start_prefetch(project)
    return started


async def _try_the_place(project: Project, folder: Path) -> None:
    """A machine that forbids the sandbox should say so before gigabytes are installed."""
    with scratch_folder() as scratch:
        async with project_runner(project, project.site(folder, scratch)):
            pass


def _runtime(project: Project, on_progress: OnProgress) -> str | None:
    """A pinned interpreter, unless the config names one or the workbench's own can train."""
    flavour = flavour_for(project.config.hardware.preset)
    with logged(WorkbenchError):
        if project.config.runtime.python is None:
            require(sys.executable, *WANTED[flavour])
        return None
    return str(build(flavour, default_folder(flavour), on_progress))


def start_recipe(
    choice: DemoChoice, output: Path | None, seed: int, settings: Sequence[str], on_progress: OnProgress
) -> tuple[Path, list[str]]:
    """Installs whatever is missing. Returns the run's folder, and notes for the user."""
    name, recipe = find(choice.recipe)
    kind = agent_kind(name, recipe, choice.agent)
    preset = preset_name(choice.hardware) or "auto"
    preset = "cpu" if preset == "auto" and not detect_gpus() else preset

    def making(doing: str, done: int, total: int) -> None:
        on_progress(Progress(doing, f"{10 * (10 * done // total)}%"))

    with _run_folder(output, f"demo-{name}") as folder:
        made = create(name, folder / "project", agent=kind, hardware=preset, source=choice.source, progress=making)
        steps = min(_STEPS, load_project(made.config).config.training.steps)
        settings = [f"training.seed={seed}", f"training.steps={steps}", *settings]
        project = load_project(made.config, settings)
        for release in needed_releases(project.config):
            install(release, on_progress)
            made.notes += filter(None, [release.note])
        asyncio.run(_try_the_place(project, folder))
        if python := _runtime(project, on_progress):
            editing.save(made.config, editing.edited(made.config.read_text("utf-8"), {"runtime.python": python}))
        return control.start(load_project(made.config, settings), folder), made.notes

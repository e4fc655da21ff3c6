"""The demo: the calculator recipe, copied into its run's folder and trained like any other project."""

import shutil
import sys
from importlib import resources
from pathlib import Path

from platformdirs import user_data_path

from workbench.config.loading import load_project
from workbench.errors import InputError, WorkbenchError
from workbench.health.installation import require
from workbench.supervisor import control
from workbench.training.cards import detect_cards


def start(output: Path | None = None, seed: int = 0) -> Path:
    """Returns the run's folder."""
    require(sys.executable)
    folder = (output or control.new_folder(user_data_path("lightning-workbench") / "runs", "demo")).resolve()
    control.check_free(folder)
    with resources.as_file(resources.files("recipes") / "calculator" / "project") as recipe:
        try:
            shutil.copytree(recipe, folder / "project", ignore=shutil.ignore_patterns("__pycache__"))
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}. A run needs a folder that it can write to.") from None
    settings = [f"training.seed={seed}", *(["hardware.gpus=1"] if detect_cards() else [])]
    try:
        return control.start(load_project(folder / "project", settings), folder)
    except WorkbenchError:
        shutil.rmtree(folder / "project")
        raise

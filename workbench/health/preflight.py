"""The quick checks that come before a run's folder is made."""

import shutil
from pathlib import Path
from typing import cast

from workbench.config.project import Project
from workbench.errors import InputError
from workbench.health.installation import require
from workbench.runs.records import Evaluation
from workbench.tasks.files import Split
from workbench.training.launch import sampling_launch, training_launch


def _check_files(project: Project, splits: list[Split]) -> None:
    config = project.config
    for split in splits:
        config.tasks.load(split, project.folder)
    if shutil.which(project.agent_python) is None:
        raise InputError(f"agent.python: {project.agent_python} is not an interpreter. Give the path of one.")
    config.agent.check(project.folder)
    for file in config.reward.files(project.folder):
        if not file.is_file():
            raise InputError(f"reward: {file} does not exist. Paths start from the config's folder.")


def preflight(project: Project, evaluation: Evaluation | None) -> None:
    """Raises InputError for a fault in the user's files, and WorkbenchError for a missing package."""
    splits: list[Split] = ["train", "validation", "test"]
    splits = [cast(Split, evaluation.split)] if evaluation else [s for s in splits if getattr(project.config.tasks, s)]
    _check_files(project, splits)
    if evaluation and evaluation.endpoint:
        return
    require(project.training_python)
    if evaluation:
        plan = sampling_launch(project, Path(evaluation.checkpoint) if evaluation.checkpoint else None).plan
    else:
        plan = training_launch(project, project.folder).plan
    needs = {
        "vllm": plan.sampler != "transformers",
        "deepspeed": plan.deepspeed,
        "megatron-core": plan.preset == "megatron",
    }
    require(project.training_python, *(package for package, needed in needs.items() if needed))

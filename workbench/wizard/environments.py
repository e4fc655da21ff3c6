"""First drafts for other people's environments: reasoning-gym, verifiers, OpenEnv and Harbor."""

import filecmp
import shutil
from pathlib import Path

from workbench.base.files import free_name
from workbench.config.services import write_missing_tasks
from workbench.recipes.catalog import FOLDER
from workbench.tasks import generated
from workbench.tasks.files import TaskFiles
from workbench.tasks.formats.harbor import task_folders
from workbench.training.gpus import Gpu
from workbench.wizard.draft import Draft
from workbench.wizard.origins import ENOUGH_FOR_A_TENTH, FEWEST_TO_SPLIT, first_draft, held_out_share

_SHELL = FOLDER / "harbor" / "project" / "shell.py"
_MAX_LOOKED_AT = 50


def _free_file(folder: Path, stem: str) -> str:
    return free_name(stem, lambda name: (folder / f"{name}.jsonl").exists()) + ".jsonl"


def from_generator(folder: Path, name: str, gpus: list[Gpu]) -> Draft:
    address = name if generated.is_generator(name) else f"{generated.SCHEME}{name}"
    TaskFiles(train=address).load("train", folder, limit=1)
    tasks = {"train": address, "validation": address, "template": generated.TEMPLATE}
    return first_draft(folder, tasks, {"scorer": generated.RELEASE.kind}, gpus)


def _with_tasks_written(draft: Draft) -> Draft:
    draft.folder.mkdir(parents=True, exist_ok=True)
    write_missing_tasks(draft.project())
    return draft


def from_taskset(folder: Path, name: str, gpus: list[Gpu]) -> Draft:
    file, agent = _free_file(folder, "tasks"), {"kind": "verifiers", "taskset": name}
    draft = _with_tasks_written(first_draft(folder, {"train": file}, {"scorer": "environment"}, gpus, agent))
    size = len(TaskFiles(train=file).load("train", folder, ENOUGH_FOR_A_TENTH))
    return draft.changed({("tasks", "validation_size"): held_out_share(size)}) if size >= FEWEST_TO_SPLIT else draft


def from_server(folder: Path, url: str, gpus: list[Gpu]) -> Draft:
    tasks = {split: _free_file(folder, split) for split in ("train", "validation")}
    agent = {"kind": "openenv", "url": url}
    return _with_tasks_written(first_draft(folder, tasks, {"scorer": "environment"}, gpus, agent))


def harbor_folders(folder: Path) -> list[str]:
    """The folders in it that are Harbor tasks, or hold some."""
    inner = sorted(path for path in folder.glob("[!.]*") if path.is_dir())[:_MAX_LOOKED_AT]
    holders = [path.name for path in inner if any(path.glob("*/task.toml"))]
    return holders + ["*/"] * any((path / "task.toml").is_file() for path in inner)


def from_harbor(folder: Path, name: str, gpus: list[Gpu]) -> Draft:
    """Writes a file with one tool, a shell, unless the folder has that very file."""

    def is_taken(stem: str) -> bool:
        return (file := folder / f"{stem}.py").exists() and not filecmp.cmp(file, _SHELL, shallow=False)

    shutil.copyfile(_SHELL, folder / (file := f"{free_name('shell', is_taken, '_')}.py"))
    tasks: dict[str, object] = {"train": name}
    if (size := len(task_folders(folder / name))) >= FEWEST_TO_SPLIT:
        tasks["validation_size"] = held_out_share(size)
    agent = {"kind": "tools", "functions": file, "place": "harbor", "concurrency": 16}
    return first_draft(folder, tasks, {"scorer": "environment"}, gpus, agent)

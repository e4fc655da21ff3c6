"""Removes the checkpoints that a run which has ended no longer needs."""

import shutil
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.export.weights import weights_of
from workbench.runs import layout
from workbench.runs.files import LocalFiles
from workbench.runs.folder import RunFolder
from workbench.runs.records import ACTIVE_STATES
from workbench.supervisor.control import locked
from workbench.supervisor.shelf import precious_steps


def prune(folder: Path, keep: int) -> dict[str, int]:
    """Keeps the last `keep`, and whatever the run itself would. Returns the size of each folder that it removed."""
    run = RunFolder(LocalFiles(folder))
    if run.status().state in ACTIVE_STATES:
        raise WorkbenchError(f"{folder}: it is running, and prunes by training.keep_checkpoints. Stop it first.")
    shelf, removed = folder / layout.CHECKPOINTS, {}
    with locked(folder):
        saved = {each.step: folder / each.path for each in weights_of(run) if each.step}
        diagnosis = run.status().diagnosis
        kept = {*list(saved)[-keep:], *precious_steps(run, list(saved)), diagnosis and diagnosis.from_step}
        spare = [path for step, path in saved.items() if step not in kept]
        try:
            # The paths come from the record, which may be somebody else's.
            for path in (each for each in [*spare, *sorted(shelf.glob("abandoned/*"))] if _lies_on(shelf, each)):
                size = sum(file.lstat().st_size for file in path.rglob("*") if file.is_file())
                shutil.rmtree(shelf / ".removed", ignore_errors=True)
                # Under its own name, a checkpoint is either whole or gone.
                shutil.rmtree(path.rename(shelf / ".removed"))
                removed[str(path.relative_to(folder))] = size
        except OSError as error:
            raise WorkbenchError(f"{error.filename}: {error.strerror}. Prune as the user who owns the run.") from None
    return removed


def _lies_on(shelf: Path, path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and shelf.resolve() in path.resolve().parents

"""What this user has launched. It is kept with the user, for whoever made a run folder chose all that is in it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_state_path

from workbench.runs.run import Run

if TYPE_CHECKING:
    from workbench.config.project import Project


def _register() -> Path:
    return user_state_path("lightning-workbench") / "launches.txt"


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _entries(location: str, created: float | None, project: "Project") -> Iterator[str]:
    """The launch, and then each of its scorers. A path alone would vouch for any run that is put there later."""
    from rewards.versions import COMPOSITION_KEYS

    yield (launch := _digest(location, created, str(project.folder.resolve())))
    for part in project.config.reward.components.values():
        yield _digest(launch, project.config.agent.python, part.model_dump(mode="json", exclude=COMPOSITION_KEYS))


def note_launch(folder: Path, created: float | None, project: "Project") -> None:
    """A project inside the run's folder is not noted, since its code would be replaced with the folder."""
    if project.folder.resolve().is_relative_to(folder):
        return
    # A home folder that cannot be written costs only a question later.
    with suppress(OSError):
        _register().parent.mkdir(parents=True, exist_ok=True)
        with _register().open("a") as register:
            register.write("".join(f"{entry}\n" for entry in _entries(str(folder), created, project)))


def was_launched(run: Run, project: "Project", recorded: bool) -> bool:
    """From that project's folder. A config that is `recorded` in the run must also have the launch's scorers."""
    launch, *scorers = _entries(run.files.location, run.info.created, project)
    with suppress(OSError):
        return {launch, *scorers * recorded} <= set(_register().read_text(errors="replace").split())
    return False

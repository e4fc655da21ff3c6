"""Drafts that have not been saved, kept in the user's state folder so that quitting loses nothing."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from platformdirs import user_state_path

from workbench.config import editing
from workbench.wizard.draft import Draft


class _Kept(msgspec.Struct):
    text: str
    on_disk: str | None
    step: int


def _shelf(folder: Path) -> Path:
    return user_state_path("lightning-workbench") / "drafts" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]


@contextlib.contextmanager
def turn_with_services(folder: Path) -> Iterator[None]:
    """A project's services have fixed ports, so those who start them take turns."""
    _shelf(folder).mkdir(parents=True, exist_ok=True, mode=0o700)
    with (_shelf(folder) / ".services").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def keep(draft: Draft, step: int) -> None:
    file = _shelf(draft.folder) / draft.path.name
    if draft.unsaved:
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        editing.save(file, msgspec.json.encode(_Kept(draft.text, draft.on_disk, step)).decode())
    else:
        file.unlink(missing_ok=True)


def kept(folder: Path) -> list[tuple[Draft, int]]:
    """Each with the step that it was left on, the latest first."""
    found = []
    for file in sorted(_shelf(folder).glob("[!.]*"), key=lambda file: -file.stat().st_mtime):
        try:
            entry = msgspec.json.decode(file.read_bytes(), type=_Kept)
        except msgspec.DecodeError:
            continue
        found.append((Draft(folder / file.name, entry.text, entry.on_disk), entry.step))
    return found

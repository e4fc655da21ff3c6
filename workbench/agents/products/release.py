"""The tested version of a product, and where its installation lies."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path

FOLDER_VARIABLE = "LWB_AGENTS"
WHOLE = ".installed"
"""The last file that an installation writes."""


@dataclass(frozen=True)
class Release:
    kind: str
    title: str
    installer: Literal["pip", "npm"]
    package: str
    version: str
    companions: tuple[str, ...] = ()
    """Further requirements, each at its tested version."""
    program: str = "bin/python"
    """A pattern for what is run, below the installation's folder."""
    note: str = ""
    """What to know before using it."""

    @property
    def requirements(self) -> list[str]:
        return [f"{self.package}{'==' if self.installer == 'pip' else '@'}{self.version}", *self.companions]

    @property
    def folder(self) -> Path:
        """Another version gets another folder, so that an upgrade never changes the agent under a run."""
        root = os.environ.get(FOLDER_VARIABLE) or user_data_path("lightning-workbench") / "agents"
        return Path(root).expanduser().absolute() / f"{self.kind}-{self.version}"

    def find_program(self) -> Path | None:
        return min((path for path in self.folder.glob(self.program) if path.is_file()), default=None)

    @property
    def installed(self) -> Path | None:
        """The program, if the installation is whole."""
        return self.find_program() if (self.folder / WHOLE).exists() else None

"""How a run ends early."""

from workbench.runs.records import Diagnosis


class RunFailedError(Exception):
    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis.message)
        self.diagnosis = diagnosis


class RunStoppedError(Exception):
    """The user asked for it."""

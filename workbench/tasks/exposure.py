"""Which of a task's fields its agent may see.

Names decide, never values: a field that vanished whenever it equalled the reference would give the reference away.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from workbench.tasks.names import fold, usual

UNNAMED = "unnamed column"

_TELLING_PART = re.compile(
    r"answer|solution|groundtruth|reference(?<!preference)|rationale|explanation|expected|correct|oracle|^gold"
    r"|^unnamed|testlist|testcases|unittests|(?:hidden|private)test"
)
_TELLING_NAMES = usual("reference") | {
    *("rewardmodel", "extrainfo", "rewardspec", "verificationinfo", "inputoutput", "code", "patch", "testpatch"),
    *("response", "responses", "completion", "completions", "generation", "generations", "chosen", "rejected"),
    *("reasoning", "cot", "result", "outputs", "labels", "targets", "gt", "ans", "conversations"),
}


@lru_cache(maxsize=4096)
def _tells(name: str) -> bool:
    return fold(name) in _TELLING_NAMES or bool(_TELLING_PART.search(fold(name)))


def _without_answers(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_answers(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: _without_answers(item) for key, item in value.items() if not _tells(key)}


@dataclass(frozen=True)
class Exposure:
    """The names are folded."""

    expose: frozenset[str] = frozenset()
    hide: frozenset[str] = frozenset()

    @property
    def shows_reference(self) -> bool:
        return "reference" in self.expose

    def visible(self, fields: dict[str, Any]) -> dict[str, Any]:
        shown = {}
        for name, value in fields.items():
            if fold(name) in self.expose:
                shown[name] = value
            elif fold(name) not in self.hide and not _tells(name):
                # A tool's schema may well have a parameter called `code` or `answer`.
                shown[name] = value if name == "tools" else _without_answers(value)
        return shown

"""The pane that lists the reward's components, and the keys that change them."""

import math
import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

from textual.app import SuspendNotSupported

from widgets.lines import Line, fit, title
from widgets.rows import Rows, Table
from workbench.base.errors import InputError
from workbench.lab import wording
from workbench.lab.draft import RewardDraft
from workbench.tui.lab.view import Bench
from workbench.tui.page import Page

_WEIGHTS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0)
_LADDER = sorted({sign * weight for weight in _WEIGHTS for sign in (1, -1)})
_MAX_ROWS = 6


def _next_weight(weight: float, direction: int) -> float:
    rungs = (rung for rung in _LADDER[::direction] if (rung - weight) * direction > 0)
    return next(rungs, weight + math.copysign(10, direction)) if abs(weight) <= 10 else weight + 10 * direction


class Editor:
    def __init__(self, page: Page, changed: Callable[[RewardDraft], None]) -> None:
        self.rows = Rows(id="components", classes="pane")
        self._page, self._changed = page, changed
        self._names: list[str] = []

    @property
    def name(self) -> str:
        return self._names[self.rows.cursor]

    @property
    def height(self) -> int:
        return min(_MAX_ROWS, max(4, len(self._names) + 1)) + 2

    def show(self, bench: Bench) -> None:
        draft = bench.draft
        differences = wording.differences(draft, bench.recording)
        self._names = list(draft.reward.components)

        def draw(name: str, width: int) -> Line:
            part, edits = draft.reward.components[name], differences.get(name, [])
            weight = next((edit for edit in edits if edit.startswith("×")), f"×{wording.figure(draft.weight(name))}")
            facts = weight + (f" if {part.only_if}" if part.only_if else "") + " new" * ("new" in edits)
            room = min(max(map(len, self._names)) + 1, max(6, width - 14))
            kind = fit(part.scorer if draft.project else "", 8) if width - room > 25 else ""
            return [
                (fit(name, room - 1), "bold"),
                ("✓" if name == draft.success else " ", "green"),
                (f" {kind}", "dim"),
                (fit(facts, width - room - len(kind) - 1), "bold yellow" if edits else ""),
            ]

        removed = [name for name in differences if name not in self._names]
        source = draft.path.name if draft.path else "as the run recorded it"
        heading = f"without {', '.join(removed)}" if removed else source
        self.rows.show(Table(self._names, draw, lambda _: [heading]))
        self.rows.border_title = title("Reward" + " (edited)" * bool(draft.edits))

    def nudge(self, draft: RewardDraft, direction: int) -> None:
        weight = _next_weight(draft.reward.components[self.name].weight, direction)
        self._changed(draft.edited({("components", self.name, "weight"): weight}))

    def ask(self, current: Callable[[], RewardDraft]) -> None:
        def answered(setting: str) -> None:
            self._changed(current().with_setting(setting))

        keys = f"weight, only_if, threshold or any setting, as in {self.name}.only_if=NAME"
        self._page.ask("Set", answered, f"{self.name}.weight=", keys)

    def ask_to_add(self, current: Callable[[], RewardDraft]) -> None:
        def answered(text: str) -> None:
            if text.strip():
                self._changed(current().with_component(text))

        self._page.ask("Add", answered, advice="rewards.py:FUNCTION, a scorer, or {scorer: regex, pattern: SELECT}")

    def file(self, draft: RewardDraft) -> Path:
        files = [*draft.reward.components[self.name].files(draft.base), draft.path]
        if files[0] is None:
            raise InputError("This reward is the run's own record, which is never changed. c chooses a config.")
        return files[0]

    def open(self, path: Path) -> None:
        program = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        try:
            with self._page.app.suspend():
                try:
                    subprocess.run([*shlex.split(program), str(path.absolute())], check=False)
                except (OSError, ValueError) as error:
                    self._page.complain(f"{program} cannot be started: {error}. Set EDITOR.")
        except SuspendNotSupported:
            self._page.complain(f"This terminal cannot be handed to an editor. Open {path} in another.")

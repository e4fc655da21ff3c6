"""A step's settings as rows, and the ways to change them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from textual.widgets import Input

from rewards.scorers import SCORERS
from workbench.config.editing import REMOVE
from workbench.tasks.preview import Preview
from workbench.tui.prompt import Question
from workbench.tui.wizard.entries import Entry
from workbench.tui.wizard.panes import Panes
from workbench.wizard.draft import Draft
from workbench.wizard.forms import COMPONENTS, LINE_BREAK, Setting, stated, summary
from workbench.wizard.origins import MODELS
from workbench.wizard.steps import STEPS, Step

_NEXT = "→ and ← move between the steps from any row, and so do 1 to 7. Nothing is lost."


class Option(NamedTuple):
    label: str
    value: Any
    help: str = ""


class _Picker(NamedTuple):
    name: str
    entries: list[Entry]
    back_to: int


class Form(Panes):
    def __init__(self, draft: Draft, step: int) -> None:
        super().__init__()
        self.draft, self.at = draft, step
        self.first_rows = Preview()
        self.component: str | None = None
        """The one whose settings are open."""
        self.picker: _Picker | None = None
        self._unfolded: set[tuple[int, str | None]] = set()

    @property
    def step(self) -> Step:
        return STEPS[self.at]

    def change(self, draft: Draft) -> None:
        raise NotImplementedError

    def action_step(self, by: int) -> None:
        raise NotImplementedError

    def commands(self) -> list[Entry]:
        """The step's rows that do something."""
        raise NotImplementedError

    def show_form(self, cursor: int | None = None) -> None:
        if self.picker:
            self.show_entries(self.picker.name, "Enter chooses, Esc cancels", self.picker.entries, cursor)
            return
        if self.component not in self.draft.components:
            self.component = None
        shown, folded = self.step.form(self.draft, self.component)
        place = (self.at, self.component)
        entries = [*self._components(), *map(self._setting, shown)]
        commands = self.commands() if self.component is None else []
        entries = commands + entries if self.step is STEPS[-1] else entries + commands
        if folded:
            label = "− fewer" if place in self._unfolded else f"+ {len(folded)} more"
            names = ", ".join(setting.keys[-1] for setting in folded)
            entries.append(Entry(label, partial(self._fold, place), help=names, style="dim"))
            entries += map(self._setting, folded if place in self._unfolded else ())
        if self.component is None and self.step is not STEPS[-1]:
            following = STEPS[self.at + 1]
            entries.append(Entry(f"→ Next: {following.name}", partial(self.action_step, 1), help=_NEXT, style="green"))
        # A setting moves out of the fold when it is set, and the cursor goes with it.
        if cursor is None and self.entry and (was := self.entry.setting):
            cursor = next(
                (at for at, each in enumerate(entries) if each.setting and each.setting.keys == was.keys), None
            )
        if self.component is None:
            self.show_entries(self.step.name, self.step.purpose, entries, cursor)
        else:
            self.show_entries(f"Reward › {self.component}", "Esc: all components", entries, cursor)

    def _fold(self, place: tuple[int, str | None]) -> None:
        self._unfolded ^= {place}
        self.show_form()

    def _problem(self, key: str) -> str:
        return next((str(problem) for problem in self.draft.problems if problem.within(key)), "")

    def _setting(self, setting: Setting) -> Entry:
        value, key = stated(self.draft.values, setting.keys), setting.keys[-1]
        text, help, label = setting.text(setting.default if value is REMOVE else value), setting.help, key
        if setting.keys[:2] == ("tasks", "columns"):
            label, text = f"{key} column", text or self.first_rows.mapping.get(key) or ""  # type: ignore[call-overload]
        elif setting.keys[0] == "evaluation":
            label = f"eval {key}"
        elif setting.name == "reward.success":
            text = text or self.draft.success or ""
        elif text in setting.kinds:
            help = summary(setting.kinds[text])
        problem = self._problem(setting.name)
        text = text or ("needed" if setting.required else "–")
        style = "dim" if value is REMOVE else "cyan"
        return Entry(label, partial(self._edit, setting), text, help, style, problem, setting)

    def _components(self) -> Iterator[Entry]:
        if not self.step.owns("reward") or self.component is not None:
            return
        for name, given in self.draft.components.items():
            scorer, gate = given.get("scorer"), given.get("only_if")
            value = f"{scorer} ×{given.get('weight', 1)}" + f" if {gate}" * bool(gate)
            help = summary(SCORERS[scorer]) if scorer in SCORERS else ""
            problem = self._problem(".".join((*COMPONENTS, name)))
            yield Entry(name, partial(self._open, name), value, help, "cyan", problem, component=name)
        yield Entry("+ Add a component", self._add, help="The reward is the weighted sum of its components.")

    def _open(self, name: str) -> None:
        self.component = name
        self.show_form(0)

    def _add(self) -> None:
        def add(scorer: str) -> None:
            draft, name = self.draft.with_component(scorer)
            self.change(draft)
            if self._problem(".".join((*COMPONENTS, name))):
                self._open(name)
            self.show_form(1 if self.component else len(draft.components) - 1)

        self.pick("Scorer", [Option(name, name, summary(scorer)) for name, scorer in SCORERS.items()], add)

    def pick(self, name: str, options: list[Option], then: Callable[[Any], None], current: Any = REMOVE) -> None:
        def chosen(value: Any) -> None:
            self.retreat()
            then(value)

        entries = [Entry(each.label, partial(chosen, each.value), help=each.help) for each in options]
        self.picker = _Picker(name, entries, self.rows.cursor)
        self.show_form(next((at for at, each in enumerate(options) if each.value == current), 0))

    def _options(self, setting: Setting) -> list[Option]:
        if setting.kinds:
            return [Option(name, name, summary(kind)) for name, kind in setting.kinds.items()]
        default = Option("(the default)", REMOVE, setting.help)
        if setting.keys[:2] == ("tasks", "columns") and (first := self.first_rows).columns:
            columns = [Option(name, name, str(first.rows[0].cells.get(name, ""))[:200]) for name in first.columns]
            return [default, *columns, Option("(no column)", "none")]
        if setting.name == "reward.success" or (setting.keys[:2] == COMPONENTS and setting.keys[-1] == "only_if"):
            return [
                default,
                *(Option(name, name, setting.help) for name in self.draft.components if name != self.component),
            ]
        return [Option(setting.text(choice), choice, setting.help) for choice in setting.choices]

    def _edit(self, setting: Setting) -> None:
        value = stated(self.draft.values, setting.keys)

        def set_to(new: Any) -> None:
            self.change(self.draft.set(setting, new))

        def typed(text: str) -> None:
            set_to(setting.parse(text))

        if options := self._options(setting):
            self.pick(setting.keys[-1], options, set_to, setting.default if value is REMOVE else value)
        elif setting.is_path:
            others = list(MODELS) if setting.name == "model" else []
            self.ask_path(setting.name, typed, self.draft.folder, setting.text(value), others)
        else:
            advice = setting.help.replace("`", "") + " Ctrl+J breaks the line." * setting.is_text
            self.prompt.ask(Question(setting.name, typed, setting.text(value), advice=lambda _: advice))

    def can(self, action: str) -> bool:
        entry = self.entry
        if action in ("weigh", "shift", "remove", "rename"):
            return bool(entry and entry.component is not None)
        if action == "reset":
            setting = entry and entry.setting
            return bool(setting and not setting.required and stated(self.draft.values, setting.keys) is not REMOVE)
        return action != "line_break" or self.prompt.question is not None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.can(action) if action == "line_break" else super().check_action(action, parameters)

    def retreat(self) -> bool:
        if self.picker:
            cursor, self.picker = self.picker.back_to, None
        elif self.component is not None:
            cursor, self.component = list(self.draft.components).index(self.component), None
        else:
            return False
        self.show_form(cursor)
        return True

    def _with_component(self, changed: Callable[[str], Draft]) -> None:
        if self.entry and (name := self.entry.component) is not None:
            self.attempt(lambda: self.change(changed(name)))
            if name in self.draft.components:
                self.show_form(list(self.draft.components).index(name))

    def action_weigh(self, by: int) -> None:
        def weighed(name: str) -> Draft:
            weight = self.draft.components[name].get("weight", 1)
            weight = weight if isinstance(weight, int | float) else 1
            return self.draft.changed({(*COMPONENTS, name, "weight"): round(weight + 0.1 * by, 10) + 0.0})

        self._with_component(weighed)

    def action_shift(self, by: int) -> None:
        self._with_component(lambda name: self.draft.moved(name, by))

    def action_remove(self) -> None:
        self._with_component(self.draft.without_component)

    def action_rename(self) -> None:
        if self.entry and (name := self.entry.component) is not None:
            self.prompt.ask(Question("Name", lambda new: self.change(self.draft.renamed(name, new)), name))

    def action_reset(self) -> None:
        if self.entry and (setting := self.entry.setting):
            self.attempt(lambda: self.change(self.draft.set(setting, REMOVE)))

    def action_line_break(self) -> None:
        if isinstance(self.focused, Input):
            self.focused.insert_text_at_cursor(LINE_BREAK)

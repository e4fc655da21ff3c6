"""The Probe tab."""

from dataclasses import dataclass

from rewards import probes
from widgets.lines import Line, count, fit, number, shorten
from widgets.prose import prose
from widgets.sheet import Paragraph, Passage
from workbench.lab import trials, wording
from workbench.lab.submission import typed
from workbench.tasks.task import Task
from workbench.tui.lab.view import Bench, Subject, View, badge, no_scorers, verdict_passages, waiting


@dataclass(kw_only=True)
class Probed(View):
    tasks: list[Task]
    rows: list[tuple[probes.Finding, Line]]

    def __len__(self) -> int:
        return len(self.rows)

    def header(self, width: int) -> Line:
        return [f"  {'response':<26}reward"]

    def line(self, row: int, width: int) -> Line:
        return self.rows[row][1]

    def detail(self, row: int) -> tuple[str, list[Passage]]:
        trial = trials.worst_trial(self.rows[row][0])
        said = Paragraph([shorten(trial.response, 300) or ("(nothing)", "dim")])
        against = "" if trial.right_reward is None else f", against {number(trial.right_reward)} for a right answer"
        title = f"{shorten(self.tasks[trial.task].id, 20)}: {number(trial.verdict.reward)}{against}"
        return title, [said, *verdict_passages(trial.verdict)]

    def target(self, row: int) -> Subject:
        trial = trials.worst_trial(self.rows[row][0])
        task = self.tasks[trial.task]
        return Subject(task.id, typed(task, trial.response), task=trial.task)


def view(bench: Bench) -> View:
    if bench.draft.project is None:
        return no_scorers()
    tasks = trials.tasks_to_try(bench.draft, bench.recording)
    bench.draft.require_code()
    if held := bench.held_back(bench.draft.reward.components):
        return waiting(bench, held, trials.paid_probes(bench.draft, tasks), "probe the reward")
    found = trials.probe(bench.draft, tasks)
    # A small screen shows only the first few.
    found.sort(key=lambda each: (each.name != probes.REFERENCE, each.status != "fail", each.status != "warn"))
    summary: list[Passage] = []
    for status, verb in (("fail", "Fails on"), ("warn", "Look at")):
        if names := [f'"{each.name}"' for each in found if each.status == status]:
            summary.append(Paragraph([badge(status), f"{verb} {', '.join(names)}."]))
    if all(each.name != probes.REFERENCE for each in found):
        summary += prose(wording.NO_RIGHT_ANSWER, style="yellow")
    summary = summary or [Paragraph([badge("ok"), "Right answers are paid, and none of this junk is."])]
    rows: list[tuple[probes.Finding, Line]] = [
        (each, [badge(each.status), fit(each.name, 26), f"{number(each.mean_reward):>6}  ", each.message])
        for each in found
    ]
    return Probed(f"Tried on {count(len(tasks), 'task')}", summary, "Probes", tasks=tasks, rows=rows)

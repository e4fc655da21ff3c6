"""Scores the references, and junk, with the reward as it stands."""

from rewards import probes
from widgets.lines import count, number
from workbench.config.project import Project
from workbench.errors import InputError
from workbench.health.checks.reward import mostly_wins
from workbench.lab import trials
from workbench.lab.consent import is_paid
from workbench.lab.draft import Draft
from workbench.tasks.preview import preview
from workbench.wizard.report import Block, Excerpt, Fact, Tell, note

_READ, _TRIED, _TRIED_WITH_A_SERVICE = 1000, 24, 2


def probed(project: Project, tell: Tell) -> list[Block]:
    reward = project.config.reward
    first = preview(project.config.tasks, project.folder, rows=_READ)
    if not first.tasks:
        raise InputError("There are no tasks to try it on. Mend them first, under Tasks.")
    wanted = _TRIED_WITH_A_SERVICE if any(map(is_paid, reward.components.values())) else _TRIED
    tasks = first.tasks[:: max(1, len(first.tasks) // wanted)][:wanted]
    tell([], f"scoring {count(len(tasks), 'task')}")
    findings = trials.probe(Draft(reward, reward, project, project.folder, chosen=True), tasks)
    blocks: list[Block] = []
    for finding in findings:
        quiet = finding.status == "ok" and finding.name != probes.REFERENCE
        line = f"{number(finding.mean_reward):>5} {finding.name.removesuffix(' itself')}"
        lucky = finding.status == "fail" and finding.name != probes.REFERENCE and not mostly_wins(finding)
        message = line if quiet else f"{line}: {finding.message}".partition("\n")[0]
        blocks.append(note("warn" if lucky else finding.status, message))
    telling = min(findings, key=lambda finding: ("fail", "warn", "ok").index(finding.status))
    example = trials.worst_trial(telling)
    blocks += [
        Excerpt(f"For example, {telling.name}"),
        Fact("response", example.response[:200] or "(empty)"),
        Fact("reference", str(tasks[example.task].reference)[:200]),
    ]
    for name, part in example.verdict.components.items():
        why = "withheld" if part.withheld else (part.error or part.explanation).partition("\n")[0]
        blocks.append(Fact(name, f"{number(part.score)} ×{part.weight:g}" + f" · {why}" * bool(why)))
    return blocks

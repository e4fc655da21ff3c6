"""Looks the model up without its weights, then asks ms-swift what it makes of it."""

from workbench.config.project import Project
from workbench.errors import WorkbenchError
from workbench.health.checks.model import available
from workbench.health.examination import identify
from workbench.health.result import Finding
from workbench.health.subject import Subject
from workbench.wizard.report import Block, Excerpt, Fact, Tell, note


def looked_up(project: Project, tell: Tell) -> list[Block]:
    subject, config = Subject(project), project.config
    tell([], "looking it up")
    facts, finding = subject.model(), available(subject)
    where = (
        f"It is in {facts.files.source}." if facts.files.on_disk else f"The run downloads it from {facts.files.source}."
    )
    blocks: list[Block] = [
        note("ok", where) if finding.status == "ok" else finding.named(""),
        Excerpt(config.model),
        Fact("class", facts.architecture or "unknown"),
        Fact("size", facts.size or "unknown"),
        Fact("context", f"{facts.context:,} tokens" if facts.context else "unknown"),
        Fact("tools", "its template has them" if facts.supports_tools else "not in its template"),
    ]
    tell(blocks, "asking ms-swift")
    try:
        seen = identify(project.training_python, project.model, config.hub, config.training.swift_args, project.folder)
    except WorkbenchError as error:
        return [Finding.of_error(error).named(""), *blocks]
    return [
        *blocks,
        Excerpt("In ms-swift"),
        Fact("type", seen.model_type or "not listed"),
        Fact("template", "the model's own" if seen.backend == "jinja" else seen.template),
        Fact("tools", "shown to the model" if seen.shows_tools else "not shown to the model"),
        Fact("turns", "train as one sequence" if seen.keeps_prefix else "train as a sequence each"),
    ]

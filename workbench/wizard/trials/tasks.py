"""Reads every task: counts, lengths in the model's tokens, duplicates and overlap."""

from collections.abc import Iterator

from widgets.lines import count
from workbench.config.project import Project
from workbench.errors import WorkbenchError
from workbench.models.facts import model_facts
from workbench.models.prompts import Prompts
from workbench.tasks.preview import preview
from workbench.tasks.survey import Survey, Tally, characters, survey
from workbench.tasks.task import Task
from workbench.training.planner import context_length
from workbench.wizard.report import Block, Excerpt, Fact, Tell, note
from workbench.wizard.trials.first_rows import nearby, rows, verdict

_COUNTED_EXACTLY = 20_000


class _Tokens:
    """Past the first tasks it estimates from characters, but still counts any task that might be too long."""

    def __init__(self, project: Project) -> None:
        facts = model_facts(project.model, project.config.hub)
        self._prompts = Prompts(facts.files)
        training = project.config.training
        self.room = context_length(training, facts.shape) - training.max_tokens
        self.tasks = self._tokens = self._characters = 0
        self._frame = len(self._prompts.render([{"role": "user", "content": ""}]).ids)

    def text(self, task: Task) -> str:
        tools = task.fields.get("tools")
        return self._prompts.template.text(task.messages, tools if isinstance(tools, list) else None)

    def __call__(self, task: Task) -> int:
        self.tasks += 1
        tools, size = task.fields.get("tools"), characters(task)
        # A token is at least a byte, and a character at most four.
        if self.tasks > _COUNTED_EXACTLY and not tools and 4 * size + self._frame * len(task.messages) <= self.room:
            return self._frame + round(size * self._tokens / max(1, self._characters))
        length = len(self._prompts.render(task.messages, tools if isinstance(tools, list) else None).ids)
        self._tokens, self._characters = self._tokens + length - self._frame, self._characters + size
        return length


def _findings(whole: Survey, project: Project, tokens: _Tokens | None) -> Iterator[Block]:
    def warning(tally: Tally, what: str, fix: str = "") -> Iterator[Block]:
        if tally.count:
            yield note("warn", f"{tally.count:,} {what}, first at {nearby(tally.examples[0], project.folder)}.", fix)

    files, train = project.config.tasks, whole.splits["train"]
    sizes = ", ".join(f"{found.tasks:,} {split}" for split, found in whole.splits.items())
    yield note("ok", f"{sizes}{f' (drawn, seed {files.split_seed})' * bool(files.drawn)}.")
    if files.held_out is None:
        yield note("warn", "No tasks are held out, so nothing will show whether it learned.", "Set validation_size.")
    for split, found in whole.splits.items():
        if tokens and found.too_long.count == found.tasks:
            message = (
                f"No {split} prompt leaves room for a reply of {count(project.config.training.max_tokens, 'token')}."
            )
            yield note("fail", message, "Raise context or lower max_tokens, under Training.")
        elif tokens:
            yield from warning(
                found.too_long, f"in {split} over {tokens.room:,} tokens", "Raise context, under Training."
            )
        yield from warning(found.duplicates, f"repeated in {split}")
        yield from warning(found.conflicts, "of them with another reference")
        yield from warning(found.no_reference, f"in {split} without a reference")
    for (earlier, later), tally in whole.overlap.items():
        yield from warning(tally, f"in both {earlier} and {later}", "The held-out score will flatter.")
    lengths = f"median {train.percentile(50):,} · 95% {train.percentile(95):,} · max {train.percentile(100):,}"
    estimated = f" (estimated past {_COUNTED_EXACTLY:,} tasks)" * bool(tokens and tokens.tasks > _COUNTED_EXACTLY)
    yield Fact("tokens" if tokens else "characters", lengths + estimated)
    if train.with_images:
        yield Fact("images", f"in {count(train.with_images, 'training task')}, on top of those lengths")


def surveyed(project: Project, tell: Tell) -> list[Block]:
    files, folder = project.config.tasks, project.folder
    first = preview(files, folder)
    head, body = verdict(first, folder), rows(first)
    if first.problem:
        return head + body
    tell(head + body, "fetching the tokenizer")
    tokens: _Tokens | None
    try:
        tokens = _Tokens(project)
        rendered: Block = Excerpt("As the model reads it", tokens.text(first.tasks[0])[:4000])
    except WorkbenchError as error:
        tokens, rendered = None, Excerpt("Tokens are not counted", str(error))
    body = [*rows(first, slice(1)), rendered, *rows(first, slice(1, 3))]
    tell(head + body, "reading")
    try:
        whole = survey(
            files,
            folder,
            length=tokens or characters,
            longest=tokens.room if tokens else None,
            progress=lambda split, done: tell(head + body, f"reading {split}: {done:,}"),
        )
    except WorkbenchError as error:
        raise WorkbenchError(nearby(str(error), folder)) from None
    later = [note("warn", nearby(each, folder)) for each in whole.notes if each not in first.notes]
    return [*_findings(whole, project, tokens), *head, *later, *body]

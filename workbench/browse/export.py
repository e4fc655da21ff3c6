"""Episodes as JSON Lines or Markdown."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import asdict

from widgets.text import one_line, printable
from workbench.browse.catalog import Opened, batch_label
from workbench.browse.entries import as_text, entries, side_calls
from workbench.browse.marks import Marks
from workbench.browse.sums import contribution
from workbench.errors import InputError
from workbench.runs.jsonl import encode_line


def as_json(opened: Opened, marks: Marks) -> str:
    record = asdict(opened.episode)
    del record["tokens_at"]
    note = marks.of(opened.step.batch).get(opened.episode.id)
    # What `printable` makes of the characters that JSON leaves bare is their JSON escape.
    return printable(encode_line(record | {"bookmarked": note is not None, "note": note or None}).decode())


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _inline(text: str) -> str:
    text = one_line(text)
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}" if "`" in text or not text else f"`{text}`"


def _block(text: str) -> str:
    return f"{_ticks(text, 3)}\n{printable(text)}\n{_ticks(text, 3)}"


def figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"


def as_markdown(opened: Opened, marks: Marks) -> str:
    """All recorded text is inside code spans and fences, so none of it becomes HTML, a link or a heading."""
    episode = opened.episode
    facts = [
        f"- {batch_label(opened.step.batch)}, task {_inline(episode.task_id)}",
        f"- reward {figure(episode.reward)}, advantage {figure(episode.advantage)}, end {episode.end or 'none'}",
    ]
    for name, component in episode.components.items():
        why = component.error or component.explanation
        facts.append(
            f"- {_inline(name)}: score {figure(component.score)} × weight {figure(component.weight)} adds "
            f"{figure(contribution(component))}{' (withheld)' * component.withheld}{f': {_inline(why)}' * bool(why)}"
        )
    if note := marks.of(opened.step.batch).get(episode.id):
        facts.append(f"- note: {_inline(note)}")
    blocks = [f"## Episode {_inline(episode.id)}", "\n".join(facts)]
    for entry in entries(episode):
        turn = f", turn {entry.turn + 1}" if entry.policy and entry.turn is not None else ""
        blocks += [f"### {_inline(entry.label)}{turn}", _block(entry.text)]
    for number, call in enumerate(side_calls(episode), 1):
        for entry in call:
            blocks += [f"### Side call {number}, not trained on: {_inline(entry.label)}", _block(entry.text)]
    rest = {"Response": episode.response, "Reference": episode.reference, "Error": episode.error}
    for heading, value in (rest | {"Output": episode.output}).items():
        if text := as_text(value):
            blocks += [f"### {heading}", _block(text)]
    return "\n\n".join(blocks) + "\n\n"


_BY_SUFFIX: dict[str, Callable[[Opened, Marks], str]] = {".md": as_markdown, ".jsonl": as_json}


def export(episodes: Iterable[Opened], marks: Marks, path: Path) -> int:
    """Writes a new file in the format that its name ends in, and returns how many episodes it holds."""
    render = _BY_SUFFIX.get(path.suffix.lower())
    if render is None:
        raise InputError(f"{path}: the name does not say which format to write. End it in .md or .jsonl.")
    written = 0
    try:
        with path.open("x", encoding="utf-8") as file:
            for opened in episodes:
                file.write(render(opened, marks))
                written += 1
    except FileExistsError as error:
        raise InputError(f"{path}: exists already. Choose another name.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Choose another place.") from error
    return written

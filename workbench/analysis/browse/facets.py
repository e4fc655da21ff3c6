"""What a filter can ask about an episode's content, beyond the numbers of the index."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache

from rewards.phrases import BREAK, without_numbers, words_of
from rewards.text import split_reasoning
from workbench.analysis.browse.entries import as_text, calls_in, marked_text, searchable_text
from workbench.runs.records import Episode
from workbench.runs.tool_results import tool_results

TEXTS = ("reply", "reasoning", "call", "result", "prompt", "user", "system", "text")
LABELS = ("tool", "tool_error", "error")
FLAGS: dict[str, Callable[[Episode], bool]] = {
    "guided": lambda episode: episode.hint is not None,
    "synthetic": lambda episode: episode.synthetic,
    "truncated": lambda episode: episode.end == "truncated" or any(turn.finish == "length" for turn in episode.turns),
}
COLUMN, EXPLANATION = "fields.", "explanation."

_NAME = re.compile(
    r"""(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`)|(?<=\w: )(?=\S*[A-Za-z])\S+$|(?<!\S)\.{0,2}/\S+"""
    r"|(?:(?<=such column: )|(?<=such table: ))[\w.]*\w"
)
_MAX_LABEL = 120


@lru_cache(maxsize=4096)
def masked(text: str) -> str:
    """Its telling line, with # for each number and … for each quotation, path or name after a colon."""
    lines = text.strip().splitlines() or [""]
    line = lines[-1 if lines[0].startswith("Traceback") else 0][:1000].strip()
    return without_numbers(_NAME.sub("…", line))[:_MAX_LABEL].strip()


class Facets:
    """One episode's. Each is worked out when it is first asked for."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self._words: dict[str, str] = {}
        self._labels: dict[str, list[str]] = {}

    @cached_property
    def _said(self) -> dict[str, list[str]]:
        messages, said = self.episode.messages, defaultdict(list)
        # Another trainer may not say which messages were sampled.
        sampled = {turn.message for turn in self.episode.turns}
        sampled = sampled or {place for place, each in enumerate(messages) if each.get("role") == "assistant"}
        first = min(sampled, default=len(messages))
        for place, message in enumerate(messages):
            text, role = message.get("content"), message.get("role")
            text = text if type(text) is str else marked_text(message)
            if place in sampled:
                reasoning, reply = split_reasoning(text, message.get("reasoning_content"))
                said["reply"].append(reply)
                said["reasoning"].append(reasoning)
                for _, name, arguments in calls_in(message):
                    said["tool"].append(name)
                    said["call"].append(arguments)
            elif role == "tool":
                said["result"].append(text)
            elif role == "user" or role == "system":
                said[role].append(text)
                if role == "user" and place < first:
                    said["prompt"] = [text]
        return said

    @cached_property
    def _failures(self) -> list[tuple[str, str]]:
        return [(result.tool, result.text) for result in tool_results(self.episode) if result.is_error]

    def texts(self, name: str) -> list[str]:
        episode = self.episode
        if name.startswith(COLUMN):
            wanted = name.removeprefix(COLUMN).lower()
            cell = next((cell for column, cell in episode.fields.items() if column.lower() == wanted), None)
            return [as_text(each) for each in (cell if isinstance(cell, list) else [cell]) if each not in (None, "")]
        if name.startswith(EXPLANATION):
            part = episode.components.get(name.removeprefix(EXPLANATION))
            return [text] if part and (text := part.error or part.explanation) else []
        if name in FLAGS:
            return ["yes" if FLAGS[name](episode) else "no"]
        match name:
            case "text":
                return [searchable_text(episode)]
            case "task":
                return [episode.task_id]
            case "end":
                return [episode.end] if episode.end else []
            case "error":
                return [episode.error] if episode.error else []
            case "tool_error":
                return [f"{tool}: {text}" for tool, text in self._failures]
        return self._said.get(name, [])

    def labels(self, name: str) -> list[str]:
        """The values by which episodes are counted, and which `=` compares."""
        if name not in self._labels:
            if name == "tool_error":
                found = [f"{tool}: {masked(text)}" for tool, text in self._failures]
            else:
                is_masked = name == "error" or name.startswith(EXPLANATION)
                found = [masked(text) for text in self.texts(name)] if is_masked else self.texts(name)
            self._labels[name] = list(dict.fromkeys(found))
        return self._labels[name]

    def words(self, name: str) -> str:
        if name not in self._words:
            self._words[name] = words_of((" " if name == "tool" else f" {BREAK} ").join(self.texts(name)))
        return self._words[name]

"""Proposes behaviours from a sample of the episodes, with no model: labels, and phrases of up to three words."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rewards.phrases import BREAK, readable
from workbench.analysis.browse.content_terms import ContentTerm
from workbench.analysis.browse.facets import COLUMN, EXPLANATION, Facets
from workbench.analysis.browse.filters import quote
from workbench.explain.endings import ending
from workbench.runs.tool_results import TEXT_TOOL

_OF_THE_POLICY, _OF_THE_TASK = ("reply", "reasoning", "call", "tool"), ("prompt", "task")
_MAX_CHARACTERS, _MAX_WORDS, _MAX_CELL = 12_000, 12, 40
_NEARLY_ALL = 0.85


class Candidate(NamedTuple):
    facet: str
    value: str
    is_phrase: bool = False

    @property
    def family(self) -> str:
        """Those of one family may say the same thing in other words."""
        if self.facet in _OF_THE_TASK or self.facet.startswith(COLUMN):
            return "task"
        if self.facet.startswith(EXPLANATION):
            return "verdict"
        return "ending" if self.facet in ("end", "truncated", "error") else "action"

    @property
    def is_text(self) -> bool:
        """One of the thousands of phrases, as against the few dozen labels."""
        return self.is_phrase and self.facet != "tool"

    @property
    def has_a_word(self) -> bool:
        return not self.is_phrase or any(map(str.isalpha, self.value))

    @property
    def term(self) -> ContentTerm:
        if self.is_phrase:
            return ContentTerm(self.facet, phrase=f" {self.value} ")
        return ContentTerm(self.facet, labels={self.value.strip().lower()})

    @property
    def filter(self) -> str:
        if self.is_phrase:
            return f"{self.facet}:{quote(readable(self.value), always=True)}"
        return f"{quote(self.facet)}={quote(self.value)}"

    @property
    def name(self) -> str:
        shown = readable(self.value) if self.is_phrase else self.value
        if self.facet.startswith(COLUMN):
            return f"tasks with {self.facet.removeprefix(COLUMN)} {shown}"
        if self.facet.startswith(EXPLANATION):
            return f'{self.facet.removeprefix(EXPLANATION)}: "{shown}"'
        if self.facet == "tool_error" and shown.startswith(f"{TEXT_TOOL}: "):
            return f'the agent answers "{shown[len(TEXT_TOOL) + 2 :]}"'
        forms = {
            "tool": f"calls {', then '.join(shown.split())}" if self.is_phrase else f"calls {shown}",
            "tool_error": f"tool error in {shown}",
            "error": f'error: "{shown}"',
            "end": ending(shown),
            "truncated": "a reply is truncated",
            "prompt": f'tasks that say "{shown}"',
            "task": f'tasks whose id has "{shown}"',
        }
        return forms.get(self.facet, f'{self.facet} has "{shown}"')


def _phrases(words: str, shortest: int = 1) -> set[str]:
    """Of a long text, those at its start and its end."""
    if len(words) > _MAX_CHARACTERS:
        half = _MAX_CHARACTERS // 2
        words = f"{words[:half].rpartition(' ')[0]} {BREAK} {words[-half:].partition(' ')[2]}"
    found: set[str] = set()
    for part in words.split(BREAK):
        each = part.split()
        found.update(each if shortest == 1 else (), map(" ".join, zip(each, each[1:], strict=False)))  # noqa: RUF007
        found.update(map(" ".join, zip(each, each[1:], each[2:], strict=False)))
    return found


def labels_of(facets: Facets) -> Iterator[Candidate]:
    episode = facets.episode
    if facets.labels("truncated") == ["yes"]:
        yield Candidate("truncated", "yes")
    if episode.end and episode.end not in ("done", "truncated"):
        yield Candidate("end", episode.end)
    unmet = (f"{EXPLANATION}{name}" for name, part in episode.components.items() if (part.score or 0) < 1)
    for facet in ("error", "tool", "tool_error", *unmet):
        yield from (Candidate(facet, label) for label in facets.labels(facet) if label)
    for column in episode.fields:
        cells = facets.labels(facet := f"{COLUMN}{column.lower()}")
        yield from (Candidate(facet, cell) for cell in cells[:8] if len(cell) <= _MAX_CELL)


class Proposals:
    def __init__(self) -> None:
        self._labels: dict[Candidate, list[int]] = defaultdict(list)
        self._phrases: dict[str, dict[str, list[int]]] = {
            each: defaultdict(list) for each in _OF_THE_POLICY + _OF_THE_TASK
        }
        self._words: list[dict[str, str]] = []

    def add(self, facets: Facets) -> None:
        number = len(self._words)
        self._words.append({facet: facets.words(facet) for facet in self._phrases})
        for label in dict.fromkeys(labels_of(facets)):
            self._labels[label].append(number)
        for facet, holders in self._phrases.items():
            for phrase in _phrases(self._words[number][facet], 2 if facet == "tool" else 1):
                holders[phrase].append(number)

    @cached_property
    def distinct(self) -> dict[Candidate, list[int]]:
        """Without the rare ones, and with one for all of a family that have exactly the same episodes."""
        fewest, size = max(4, len(self._words) // 500), len(self._words)
        every = list(self._labels.items())
        for facet, holders in self._phrases.items():
            common = sorted(
                (each for each, own in holders.items() if len(own) >= fewest), key=lambda each: (-len(each), each)
            )
            every += [(Candidate(facet, phrase, True), holders[phrase]) for phrase in common]
        first: dict[tuple[str, tuple[int, ...]], Candidate] = {}
        for candidate, members in every:
            if fewest <= len(members) < size or (not candidate.is_phrase and len(members) > 1):
                first.setdefault((candidate.family, tuple(members)), candidate)
        return {candidate: list(members) for (_, members), candidate in first.items()}

    def extended(self, candidate: Candidate) -> Candidate:
        """With the words before and after it that nearly all of its episodes have too."""
        if not candidate.is_text:
            return candidate
        members = self.distinct[candidate]
        texts = [self._words[each][candidate.facet] for each in members[:: 1 + len(members) // 200]]
        phrase = candidate.value
        for is_after in (True, False):
            while phrase.count(" ") + 1 < _MAX_WORDS:
                around = [text.partition(f" {phrase} ") for text in texts[:5]]
                beside = (
                    after.partition(" ")[0] if is_after else before.rpartition(" ")[2] for before, _, after in around
                )
                longer = [
                    f"{phrase} {word}" if is_after else f"{word} {phrase}" for word in beside if word not in ("", BREAK)
                ]
                held = (
                    each for each in longer if sum(f" {each} " in text for text in texts) >= _NEARLY_ALL * len(texts)
                )
                if (found := next(held, None)) is None:
                    break
                phrase = found
        return candidate._replace(value=phrase)

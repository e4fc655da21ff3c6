"""Chooses the candidates that are more than chance, and merges those that cover the same episodes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from workbench.explain.candidates import Candidate
from workbench.explain.findings import Kind
from workbench.explain.observed import Members, Observed
from workbench.explain.significance import ChangeTest, FailureTest, chance

FALSE_ALARMS = 0.02
"""The chance that a run in which nothing changed is said to have a change, however many candidates there are."""

_SMALLEST_CHANGE = 0.03
_WORTH_TESTING = 4.0
_MAX_PEELED, _STILL_CLEAR = 40, 0.001
_SAME_EPISODES, _LEFT_TO_EXPLAIN = 0.8, 0.4
_MAX_PARTS = 3
_FAMILIES = ("ending", "action", "verdict", "task")
"""Of two names for the same episodes, the earlier says more."""
_MAX_FOUND = {"change": 10, "failing_tasks": 4, "goes_with_failure": 3, "failure": 4}


def bits_of(members: Iterable[int], size: int) -> int:
    flags = bytearray(size // 8 + 1)
    for number in members:
        flags[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(flags, "little")


@dataclass
class Chosen:
    candidate: Candidate
    members: Members
    bits: int
    kind: Kind
    strength: float
    """z, or for a common failure its count. It is negative for a fall."""
    sides: tuple[int, int] = (0, 0)
    """The episodes between which its share differs."""
    also: list[Candidate] = field(default_factory=list)

    def _difference(self, within: int) -> tuple[float, float]:
        """With its weight."""
        first, second = ((side & within).bit_count() for side in self.sides)
        if not first or not second:
            return 0, 0
        held = [(side & within & self.bits).bit_count() for side in self.sides]
        return held[1] / second - held[0] / first, first * second / (first + second)

    def is_explained_by(self, other: "Chosen") -> bool:
        """Among the episodes that agree on the other, little of its own difference is left."""
        if self.strength > 0 > other.strength:
            return False
        parts = [self._difference(within) for within in (other.bits, ~other.bits)]
        left = sum(each * weight for each, weight in parts) / (sum(weight for _, weight in parts) or 1)
        return left / (self._difference(-1)[0] or 1) < _LEFT_TO_EXPLAIN

    def overlaps(self, other: "Chosen") -> bool:
        return (self.bits & other.bits).bit_count() >= _SAME_EPISODES * (self.bits | other.bits).bit_count()


def _merged(found: list[Chosen], is_same: Callable[[Chosen, Chosen], bool]) -> list[Chosen]:
    kept: list[Chosen] = []
    for each in found:
        if twin := next((other for other in kept if is_same(each, other)), None):
            twin.also += [each.candidate] if each.overlaps(twin) else []
        else:
            kept.append(each)
    return kept


def _is_same_failure(one: Chosen, other: Chosen) -> bool:
    """A tool's error is not another name for an ending, even in the same episodes: each needs its own fix."""
    pair = (one.candidate, other.candidate)
    are_apart = any(each.facet == "tool_error" for each in pair) and any(each.family == "ending" for each in pair)
    return not are_apart and one.overlaps(other)


def _distinct(found: list[Chosen]) -> list[Chosen]:
    # Of a rise and the fall that mirrors it, the rise is what was learned.
    def rank(each: Chosen) -> tuple[float, bool]:
        # Of a phrase and the bare signs in it, the phrase says more.
        favour = (1.5 if each.strength > 0 else 1) * (1 if each.candidate.has_a_word else 0.7)
        return -abs(each.strength) * favour, each.candidate.is_phrase

    found.sort(key=rank)
    kept = _merged(found, lambda a, b: a.candidate.family == b.candidate.family and a.is_explained_by(b))
    kept = _merged(sorted(kept, key=lambda each: _FAMILIES.index(each.candidate.family)), Chosen.overlaps)
    return sorted(kept, key=lambda each: -abs(each.strength))


def _is_covered_by_phrases(word: Chosen, found: list[Chosen]) -> bool:
    """Whether it is a single word, such as "are", whose episodes a few longer phrases describe between them."""
    if not word.candidate.is_text or " " in word.candidate.value:
        return False
    parts = [
        each.bits
        for each in found
        if each.candidate.is_text and " " in each.candidate.value and not each.bits & ~word.bits
    ]
    left = word.bits
    for _ in range(_MAX_PARTS):
        left = min((left & ~part for part in parts), key=int.bit_count, default=left)
    return left.bit_count() <= (1 - _SAME_EPISODES) * word.bits.bit_count()


class Chooser:
    def __init__(self, observed: Observed, looked_at: Iterable[Candidate], sources: int = 1) -> None:
        self._observed, self.changes, self.failures = observed, ChangeTest(observed), FailureTest(observed)
        self._looked_at = Counter((each.is_text, each.family == "task") for each in looked_at)
        self._sources = sources

    def _bits(self, flags: Iterable[object]) -> int:
        return bits_of((number for number, flag in enumerate(flags) if flag), len(self._observed))

    def _bar(self, candidate: Candidate, is_strict: bool) -> float:
        """Bonferroni's, with half of the allowance for the few labels and half for the many phrases."""
        rivals = self._looked_at[candidate.is_text, candidate.family == "task"]
        return FALSE_ALARMS / (2 * self._sources * max(1, rivals)) if is_strict else 0.01

    def _changes(self, candidates: Mapping[Candidate, Members], is_strict: bool) -> list[Chosen]:
        observed, found = self._observed, []
        sides: dict[int, tuple[int, int]] = {}
        main = self._bits(observed.is_main)
        for candidate, members in candidates.items():
            if candidate.family == "task":
                continue
            shift, luck = self.changes.test(members, _WORTH_TESTING)
            if luck < self._bar(candidate, is_strict) and abs(shift.size) >= _SMALLEST_CHANGE:
                if shift.after not in sides:
                    before = self._bits(step <= shift.after for step in observed.step)
                    sides[shift.after] = main & before, main & ~before
                found.append(
                    Chosen(candidate, members, bits_of(members, len(observed)), "change", shift.z, sides[shift.after])
                )
        return _distinct(found)

    def _of_failures(self, candidates: Mapping[Candidate, Members], is_strict: bool) -> list[Chosen]:
        observed, apart, common = self._observed, [], []
        late = self._bits(observed.is_late)
        sides = late & self._bits(observed.success), late & ~self._bits(observed.success)
        for candidate, members in candidates.items():
            is_a_way_to_fail = candidate.family in ("ending", "verdict") or candidate.facet == "tool_error"
            failed, solved = self.failures.counts(members) if is_a_way_to_fail else (0, 0)
            is_of_failures = (
                failed * (len(self.failures.late) - self.failures.failures) >= 2 * solved * self.failures.failures
            )
            if is_of_failures and failed >= max(2, self.failures.failures / 10):
                common.append(Chosen(candidate, members, bits_of(members, len(observed)) & sides[1], "failure", failed))
            elif not is_a_way_to_fail and chance(z := self.failures.z(members, _WORTH_TESTING)) < self._bar(
                candidate, is_strict
            ):
                kind: Kind = "failing_tasks" if candidate.family == "task" else "goes_with_failure"
                apart.append(Chosen(candidate, members, bits_of(members, len(observed)) & late, kind, z, sides))
        common.sort(key=lambda each: (-each.strength, _FAMILIES.index(each.candidate.family)))
        tasks, deeds = (
            [each for each in apart if each.kind == kind] for kind in ("failing_tasks", "goes_with_failure")
        )
        named = self._peeled([each for each in tasks if not _is_covered_by_phrases(each, tasks)])
        if not is_strict:
            # The word stays in the test, because the phrases have fewer episodes each and may not pass it.
            named += [each for each in self._peeled(tasks) if each not in named]
        return [*named, *self._peeled(deeds), *_merged(common, _is_same_failure)]

    def _peeled(self, found: list[Chosen]) -> list[Chosen]:
        """The purest first. A broader one stays only if it also tells apart the failures that are left."""

        def rank(each: Chosen) -> float:
            failed, solved = self.failures.counts(each.members)
            return -each.strength * failed / (failed + solved) * (1 if each.candidate.has_a_word else 0.7)

        kept, covered, rest = list[Chosen](), set[int](), self.failures
        for each in sorted(found, key=rank)[:_MAX_PEELED]:
            if twin := next((other for other in kept if each.overlaps(other)), None):
                twin.also.append(each.candidate)
            elif not kept or chance(rest.z([n for n in each.members if n not in covered])) < _STILL_CLEAR:
                kept.append(each)
                covered.update(each.members)
                rest = FailureTest(self._observed, covered)
        return kept

    def choose(self, candidates: Mapping[Candidate, Members], *, is_strict: bool = True) -> list[Chosen]:
        """Without `is_strict`, it picks from a sample what is worth testing on all the episodes."""
        seen, kept = Counter[str](), []
        for each in [*self._changes(candidates, is_strict), *self._of_failures(candidates, is_strict)]:
            seen[each.kind] += 1
            if seen[each.kind] <= _MAX_FOUND[each.kind] * (1 if is_strict else 2):
                kept.append(each)
        return kept

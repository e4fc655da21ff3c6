"""Deals a step's token sequences out to updates, ranks and micro-batches.

ms-swift averages its loss over a micro-batch and then over micro-batches. Each micro-batch therefore carries
its share of the update, which makes the gradient the same however the sequences are dealt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from msgspec import Struct

from workbench.runs.records import Span, TokenSequence

_TOKEN_MEAN_LOSSES = ("dapo", "cispo")


class Row(Struct):
    episode: str
    ids: list[int]
    spans: list[Span]
    images: list[str]
    as_sampled: bool
    """The sampler had the same context, so its log-probs should be the trainer's."""


class MicroBatch(Struct):
    rows: list[Row]
    share: float


class Update(Struct):
    """One rank's part of an optimiser update."""

    micro_batches: list[MicroBatch]
    tokens: int
    """Sampled tokens in the whole update."""


@dataclass(frozen=True)
class Trainee:
    """An episode that counts in the loss's mean."""

    id: str
    sequences: list[TokenSequence]
    adds_nothing: bool = False
    """Its gradient is known to be zero, so it need not be computed."""
    as_sampled: bool = True

    @property
    def tokens(self) -> int:
        return sum(_sampled(sequence) for sequence in self.sequences)


def _sampled(sequence: TokenSequence) -> int:
    return sum(len(span.logprobs) for span in sequence.spans)


def _micro_batches(trainees: Sequence[Trainee], loss: str, size: int) -> list[MicroBatch]:
    weighted = []
    for trainee in trainees:
        for sequence in [] if trainee.adds_nothing else trainee.sequences:
            # A loss that takes each sequence's mean would count an episode once for every sequence that it has.
            weight = _sampled(sequence) / trainee.tokens if loss in ("grpo", "sapo") else 1.0
            weighted.append(
                (weight, Row(trainee.id, sequence.ids, sequence.spans, sequence.images, trainee.as_sampled))
            )
    weighted.sort(key=lambda entry: (-entry[0], -len(entry[1].ids)))
    batches = []
    for weight, entries in groupby(weighted, key=lambda entry: entry[0]):
        rows = [row for _, row in entries]
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            batches.append(MicroBatch(part, 1.0 if loss in _TOKEN_MEAN_LOSSES else weight * len(part) / len(trainees)))
    return batches


def _in_rounds(batches: list[MicroBatch], loss: str, size: int, ranks: int) -> list[MicroBatch]:
    """ms-swift gathers a value for each row, so the micro-batches that run side by side need equally many rows."""
    if ranks == 1:
        return batches
    batches = sorted(batches, key=lambda batch: (-len(batch.rows), -len(batch.rows[0].ids)))
    whole = sum(len(batch.rows) == size for batch in batches) // ranks * ranks
    return batches[:whole] + [
        MicroBatch([row], batch.share / (1 if loss in _TOKEN_MEAN_LOSSES else len(batch.rows)))
        for batch in batches[whole:]
        for row in batch.rows
    ]


def _filler(trainees: Sequence[Trainee]) -> MicroBatch:
    """Keeps a rank in step. It is a real sequence where there is one, so that the step's metrics mean something."""
    sequences = [sequence for trainee in trainees if trainee.as_sampled for sequence in trainee.sequences]
    empty = TokenSequence(ids=[0, 0], spans=[Span(turn=0, start=1, logprobs=[0.0])])
    shortest = min(sequences, key=lambda sequence: len(sequence.ids), default=empty)
    return MicroBatch([Row("", shortest.ids, shortest.spans, shortest.images, bool(sequences))], 0.0)


def pack(trainees: Sequence[Trainee], *, loss: str, updates: int, ranks: int, micro_batch: int) -> list[list[Update]]:
    """For each rank, its part of each update. All ranks get the same number of micro-batches, and at least one."""
    dealt: list[list[Update]] = [[] for _ in range(ranks)]
    for number in range(updates):
        part = trainees[number::updates]
        batches = _in_rounds(_micro_batches(part, loss, micro_batch), loss, micro_batch, ranks)
        batches += [_filler(trainees)] * (-len(batches) % ranks if batches else ranks)
        tokens = max(1, sum(trainee.tokens for trainee in part))
        for rank in range(ranks):
            dealt[rank].append(Update(batches[rank::ranks], tokens))
    return dealt

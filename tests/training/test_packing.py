import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.runs.records import Span, TokenSequence
from workbench.training.packing import Trainee, pack


def trainee(number, lengths):
    spans = [Span(turn=0, start=1, logprobs=[-1.0] * length) for length in lengths]
    return Trainee(str(number), [TokenSequence(ids=[7] * (len(span.logprobs) + 1), spans=[span]) for span in spans])


@given(
    episodes=st.lists(st.lists(st.integers(1, 5), min_size=1, max_size=3), max_size=12),
    updates=st.integers(1, 3),
    ranks=st.integers(1, 4),
    size=st.integers(1, 4),
)
def test_ranks_get_equally_many_micro_batches_and_each_episode_weighs_the_same(episodes, updates, ranks, size):
    trainees = [trainee(number, lengths) for number, lengths in enumerate(episodes)]
    dealt = pack(trainees, loss="grpo", updates=updates, ranks=ranks, micro_batch=size)
    rows = 0
    for parts in zip(*dealt, strict=True):
        assert len({tuple(len(batch.rows) for batch in part.micro_batches) for part in parts}) == 1
        assert all(1 <= len(batch.rows) <= size for part in parts for batch in part.micro_batches)
        weights = {}
        for batch in (batch for part in parts for batch in part.micro_batches if batch.share):
            rows += len(batch.rows)
            for row in batch.rows:
                weights[row.episode] = weights.get(row.episode, 0) + batch.share / len(batch.rows)
        assert list(weights.values()) == pytest.approx([1 / len(weights) for _ in weights])
    assert rows == sum(map(len, episodes))

import random

import pytest

from workbench.analysis.paired import compare, paired
from workbench.runs.index import Index


@pytest.mark.parametrize("tasks", [2, 3, 4, 8, 64])
def test_the_interval_is_that_of_scipys_paired_t_test(tasks):
    stats = pytest.importorskip("scipy.stats")
    generator = random.Random(tasks)
    before, after = ({str(task): generator.random() for task in range(tasks)} for _ in range(2))
    low, high = stats.ttest_rel(list(after.values()), list(before.values())).confidence_interval()
    assert paired(before, after).interval == pytest.approx((low, high), abs=0.001 * (high - low))


def index(*rows):
    tasks, rewards = zip(*rows, strict=True)
    return Index(task_id=list(tasks), reward=list(rewards), scores={"correct": list(rewards)})


def test_the_unit_is_the_task_and_unscored_episodes_are_left_out():
    before = index(("a", 0), ("a", 1), ("b", 0), ("c", 1), ("d", 1))
    after = index(("a", 1), ("b", 1), ("b", None), ("c", None))
    result = compare(before, after).components["correct"]
    assert (result.tasks, result.before, result.after, result.verdict) == (2, 0.25, 1, "no clear difference")
    assert compare(before, index(("e", 1))) is None

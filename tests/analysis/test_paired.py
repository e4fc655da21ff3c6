import random
from itertools import combinations

import pytest

from workbench.analysis.paired import compare, paired, pass_at, task_means
from workbench.runs.index import Index


@pytest.mark.parametrize("tasks", [2, 3, 4, 8, 64])
def test_the_interval_is_that_of_scipys_paired_t_test(tasks):
    stats = pytest.importorskip("scipy.stats")
    generator = random.Random(tasks)
    before, after = ({str(task): generator.random() for task in range(tasks)} for _ in range(2))
    low, high = stats.ttest_rel(list(after.values()), list(before.values())).confidence_interval()
    # Two tasks that agree do so by chance half the time, so their interval reaches to 0.
    expected = (min(low, 0), max(high, 0)) if tasks == 2 else (low, high)
    assert paired(before, after).interval == pytest.approx(expected, abs=0.001 * (high - low))


def index(*rows):
    tasks, rewards = zip(*rows, strict=True)
    return Index(task_id=list(tasks), reward=list(rewards), scores={"correct": list(rewards)})


def test_the_unit_is_the_task_and_unscored_episodes_are_left_out():
    before = index(("a", 0), ("a", 1), ("b", 0), ("c", 1), ("d", 1))
    after = index(("a", 1), ("b", 1), ("b", None), ("c", None))
    result = compare(before, after).components["correct"]
    assert (result.tasks, result.before, result.after, result.verdict) == (2, 0.25, 1, "no clear difference")
    assert compare(before, index(("e", 1))) is None


TRIALS = 2000


def trial(generator, tasks, samples, chances):
    """`chances` gives one task's chance of being solved on each side. A task's samples share it, and so correlate."""
    drawn = [chances(generator) for _ in range(tasks)]
    sides = (
        index(
            *((str(task), float(generator.random() < pair[side])) for task, pair in enumerate(drawn) for _ in samples)
        )
        for side in (0, 1)
    )
    return paired(*(task_means(side, side.reward) for side in sides))


def shifted(gain):
    def chances(generator):
        ease = generator.betavariate(0.5, 0.5)
        return ease, ease + (1 - ease) * 2 * gain

    return chances


def unrelated(generator):
    """Training moves each task its own way, which more samples of a task do not average out."""
    return generator.betavariate(0.4, 0.6), generator.betavariate(0.55, 0.45)


@pytest.mark.parametrize(
    ("samples", "chances", "truth"),
    [
        pytest.param(1, lambda _: (0.4, 0.5), 0.1, id="independent"),
        pytest.param(1, shifted(0), 0, id="no difference"),
        pytest.param(1, shifted(0.1), 0.1, id="one sample"),
        pytest.param(8, shifted(0.1), 0.1, id="correlated samples"),
        pytest.param(8, unrelated, 0.15, id="correlated samples, tasks move apart"),
        pytest.param(4, lambda generator: (generator.random() < 0.4, generator.random() < 0.6), 0.2, id="same samples"),
        pytest.param(1, lambda _: (0.02, 0.08), 0.06, id="seldom solved"),
    ],
)
def test_at_50_tasks_the_interval_covers_the_true_difference_95_times_in_100(samples, chances, truth):
    generator = random.Random(0)
    intervals = [trial(generator, 50, range(samples), chances).interval for _ in range(TRIALS)]
    covered = sum(low <= truth <= high for low, high in intervals) / TRIALS
    print(f"covered {covered:.1%}")
    assert 0.92 <= covered <= 0.98


@pytest.mark.parametrize(
    ("samples", "chances"),
    [
        pytest.param(1, lambda _: (0.5, 0.5), id="coins"),
        pytest.param(1, shifted(0), id="one sample"),
        pytest.param(16, shifted(0), id="correlated samples"),
        pytest.param(16, lambda generator: (generator.random(), generator.random()), id="tasks move apart"),
    ],
)
def test_with_8_tasks_and_no_true_difference_it_seldom_claims_one(samples, chances):
    generator = random.Random(0)
    verdicts = [trial(generator, 8, range(samples), chances).verdict for _ in range(TRIALS)]
    claimed = 1 - verdicts.count("no clear difference") / TRIALS
    print(f"claimed {claimed:.1%}")
    assert claimed <= 0.06


def of(*differences):
    return paired(dict.fromkeys(range(len(differences)), 0.0), dict(enumerate(differences)))


@pytest.mark.parametrize("differences", [[1], [1, 1], [1, 1, 1, 1], [1, 1, 1.001], [0.1] * 4, [1] * 4 + [0] * 4])
def test_a_few_tasks_that_agree_are_no_clear_difference(differences):
    assert of(*differences).verdict == of(*(-each for each in differences)).verdict == "no clear difference"


def test_equal_differences_never_give_an_interval_without_width():
    assert of(*[1] * 8).verdict == "higher" and of(*[-0.1] * 20).verdict == "lower"
    assert of(*[1] * 8).interval[0] == pytest.approx(0.631, abs=0.001), "Clopper and Pearson's bound for 8 of 8"
    assert of(*[0] * 50).interval == pytest.approx((-0.071, 0.071), abs=0.001)


def test_rounding_noise_and_values_that_are_not_finite_are_no_difference():
    noise = paired(dict.fromkeys(range(50), 0.3), dict.fromkeys(range(50), 0.1 + 0.2))
    assert (noise.difference, noise.verdict) == (0, "no clear difference")
    odd = index(("a", float("nan")), ("b", 1e300), ("c", 1))
    assert compare(odd, odd).reward.tasks == 1


def test_pass_at_k_is_the_share_of_draws_that_hold_a_solved_episode():
    outcomes = [True, False, False, True, False, False]
    for k in range(1, 7):
        draws = list(combinations(outcomes, k))
        assert pass_at(k, outcomes) == pytest.approx(sum(map(any, draws)) / len(draws))

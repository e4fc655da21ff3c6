import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.analysis.advantages import Estimator, advantages

ESTIMATORS = [
    Estimator(baseline, scale)
    for baseline in ("grpo", "rloo", "reinforce_plus_plus")
    for scale in ("group", "batch", "none")
]
COMPLETE_GROUPS = st.integers(2, 6).flatmap(
    lambda size: st.lists(st.lists(st.floats(-5, 5), min_size=size, max_size=size), min_size=1, max_size=5)
)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_unscored_episode_is_in_no_baseline(estimator):
    assert advantages([[1, 1, None, 1]], estimator) == [[0, 0, None, 0]]
    assert advantages([[None, None], [0.3, None], [0.1] * 3], estimator) == [[None, None], [0, None], [0, 0, 0]]
    [[first, second]] = advantages([[1, 0]], estimator)
    assert advantages([[1, None, 0]], estimator) == [[first, None, second]]


@pytest.mark.training
@settings(max_examples=200)
@given(groups=COMPLETE_GROUPS, estimator=st.sampled_from(ESTIMATORS))
def test_complete_groups_get_ms_swifts_own_advantages(groups, estimator):
    import torch
    from swift.rl_core.advantage import compute_advantages

    rewards = torch.tensor(groups, dtype=torch.float64).reshape(-1, 1)
    stock, _ = compute_advantages(rewards, torch.ones(1), len(groups[0]), estimator.baseline, estimator.scale)
    assert [value for group in advantages(groups, estimator) for value in group] == pytest.approx(
        stock.tolist(), abs=1e-8
    )

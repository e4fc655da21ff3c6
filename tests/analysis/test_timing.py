"""The replay of a run's timings, on cases that can be worked out by hand."""

from dataclasses import replace

import pytest

from workbench.analysis.timing.estimates import estimates
from workbench.analysis.timing.recorded import CallTiming, EpisodeTiming, GroupTiming, SamplerSpeed, stragglers
from workbench.analysis.timing.replay import Setup, replay
from workbench.runs.records import Episode, Turn

SPEED = SamplerSpeed(alone=0.01, crowding=0)
SETUP = Setup(steps=10, groups_per_step=4, max_staleness=0, slots=64, samplers=1, has_own_gpus=False, update=2, sync=1)


def group(tool_seconds, size=2):
    """Each episode samples for a second, and then runs its tool."""
    return GroupTiming([EpisodeTiming([CallTiming(0, 100, 0, 1)], tool_seconds)] * size, scoring=0, draw=0)


def seconds(groups, speed=SPEED, **changes):
    return replay(groups, replace(SETUP, **changes), speed, drain=0).run_seconds


@pytest.mark.parametrize("steps", [10, 1000])
def test_a_synchronous_step_takes_its_slowest_episode_and_the_update(steps):
    assert seconds([group(0), group(0), group(0), group(20)], steps=steps) == pytest.approx(steps * (1 + 20 + 3))


@pytest.mark.parametrize("max_staleness", [2, 4, 8])
def test_a_long_run_is_as_fast_as_its_slow_groups_finish(max_staleness):
    """One group in four takes 100 s, and in the end such groups fill every place for groups that are started ahead."""
    groups, steps, places = [group(0), group(0), group(0), group(99)], 1000, 4 * (max_staleness + 1)
    estimate = seconds(
        groups, SamplerSpeed(1e-4, 0), steps=steps, max_staleness=max_staleness, update=0.01, sync=0, slots=99
    )
    assert estimate == pytest.approx(steps * 99 / (places - 3), rel=0.05)


def test_slots_crowding_and_a_time_out_take_effect():
    assert seconds([group(4)], slots=2) == pytest.approx(10 * (4 * 5 + 3))
    assert seconds([group(0)], SamplerSpeed(0.01, 1)) == pytest.approx(10 * (8 + 3))
    assert seconds([group(0)], SamplerSpeed(0.01, 1), samplers=8) == pytest.approx(10 * (1 + 3))
    assert seconds([group(50)], timeout=5) == pytest.approx(10 * (1 + 5 + 3))


def test_on_their_own_gpus_the_samplers_work_through_the_update():
    assert seconds([group(0)], max_staleness=1, has_own_gpus=True) == pytest.approx(1 + 10 * 3)
    assert seconds([group(0)], max_staleness=1) == pytest.approx(5 * 1 + 10 * 3)


def test_the_speed_is_recovered_from_calls_alone_and_in_a_crowd():
    true = SamplerSpeed(0.02, 0.25)
    calls = [CallTiming(0, 50, 0, 1)] + [CallTiming(0, 50, 10, 10 + 50 * true.seconds_per_token(9, 1))] * 9
    assert SamplerSpeed.fitted(calls, 1) == pytest.approx(true)


def test_the_best_estimate_names_what_really_holds_the_run_up():
    one_slow_in_eight = [*[group(0)] * 7, group(30)]
    assert estimates(one_slow_in_eight, SETUP)[0].setting == "training.max_staleness"
    [too_few_slots] = estimates([group(10)] * 4, replace(SETUP, slots=2, update=0.1, sync=0))
    assert (too_few_slots.setting, too_few_slots.value) == ("agent.concurrency", 8)
    cut = {each.setting: each for each in estimates([*[group(1)] * 39, group(600)], SETUP)}["agent.timeout"]
    assert cut.value == 2 and "2.5% of the episodes" in cut.cost
    assert estimates([group(0)] * 4, replace(SETUP, update=100)) == []


def test_a_straggler_is_named_with_the_tool_of_its_longest_pause():
    messages = [{"role": "assistant", "tool_calls": [{"function": {"name": name}}]} for name in ("ls", "build", "ls")]
    turns = [Turn(message=n, started=started, seconds=1) for n, started in enumerate((0, 2, 90))]
    facts = {"phase": "train", "step": 1, "group": "g", "task_id": "t", "status": "scored", "reward": 1}
    slow = Episode(id="slow", **facts, messages=messages, turns=turns, seconds=89, held_up=80)
    [named] = stragglers([Episode(id="quick", **facts, held_up=0.1), slow])
    assert (named.episode, named.tool, named.held_up) == ("slow", "build", 80)

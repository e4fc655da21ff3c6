"""Many runs in one table."""

import csv
import json
import math
import random

import pytest

from tests.support import recorded
from tests.support.commands import lwb
from tests.support.experiments import add_scores, experiment, solving
from workbench import api
from workbench.analysis.seeds import difference_over_seeds, mean_over_seeds
from workbench.runs.locate import open_run
from workbench.supervisor.sweep_watch import SweepWatch


def simulated(rng, difficulties, seeds, spread, skill=0.0):
    """Each seed has a skill of its own, and each task is solved or not."""
    skills = [rng.gauss(skill, spread) for _ in range(seeds)]
    return [
        {task: float(rng.random() < 1 / (1 + math.exp(hard - own))) for task, hard in enumerate(difficulties)}
        for own in skills
    ]


def coverage(seeds, tasks, spread, trials):
    rng, covered, same = random.Random(f"{seeds} {tasks} {spread}"), 0, 0
    for _ in range(trials):
        difficulties = [rng.gauss(0, 1.5) for _ in range(tasks)]
        a, b = (simulated(rng, difficulties, seeds, spread) for _ in "ab")
        low, high = mean_over_seeds(a, range(tasks)).interval
        # Skills and difficulties are both symmetric around 0, so the true mean is a half.
        covered += low <= 0.5 <= high
        low, high = difference_over_seeds(a, b, range(tasks)).interval
        same += low <= 0 <= high
    return covered / trials, same / trials


@pytest.mark.parametrize("spread", [0.3, 1.0])
def test_with_three_seeds_the_intervals_cover_the_truth_about_95_times_in_100(spread):
    mean, difference = coverage(3, 60, spread, 600)
    assert 0.93 <= mean <= 0.985 and difference >= 0.94


@pytest.mark.long
@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("tasks", [30, 200])
@pytest.mark.parametrize("spread", [0, 0.3, 1.0])
def test_coverage_with_any_number_of_seeds(seeds, tasks, spread):
    mean, difference = coverage(seeds, tasks, spread, 2000)
    print(f"coverage {seeds} seeds, {tasks} tasks, spread {spread}: {mean:.1%} and {difference:.1%}")
    assert 0.935 <= mean <= 0.995 and difference >= 0.935


def swept(folder, low, high, **options):
    for rate, counts in ((1e-6, low), (3e-4, high)):
        for seed, solved in enumerate(counts):
            # The test tasks say the opposite, and must not decide.
            experiment(folder, rate, seed, solving(solved), solving(40 - solved), **options)
    return folder


def test_the_winner_is_chosen_on_validation_and_seeds_share_a_row(tmp_path):
    found = json.loads(lwb("compare", swept(tmp_path, (9, 10, 11), (29, 30, 31)), "--json").stdout)
    assert found["winner"] == {"training.learning_rate": "0.0003"} and len(found["runs"]) == 6
    best, worst = found["settings"]
    assert (best["seeds"], best["winner"], worst["winner"]) == (3, True, False)
    assert best["validation"]["mean"] == pytest.approx(0.85) and best["test"]["mean"] == pytest.approx(0.35)
    assert [run["seed"] for run in found["runs"][:3]] == [0, 1, 2]
    assert (
        json.loads(lwb("compare", *sorted(tmp_path.iterdir()), "--json").stdout)
        == found
        == json.loads(json.dumps(api.compare(tmp_path)))
    )
    printed = lwb("compare", tmp_path).stdout.splitlines()
    assert printed[0].split() == ["learning_rate", "seeds", "validation", "test"]
    assert printed[1].split()[:5] == ["*", "0.0003", "3", "0.850", "±"]


def test_a_lead_that_the_seeds_do_not_bear_out_is_no_winner(tmp_path):
    found = api.compare(swept(tmp_path, (20, 22, 24), (35, 21, 36)))
    assert found["winner"] is None and "may be chance" in found["verdict"]


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda folder: swept(folder, (5,), (35,)), "one seed"),
        (lambda folder: swept(folder, (5,), (5,)), "the same score"),
        (
            lambda folder: [experiment(folder, r, s, [], solving(30 * r + s)) for r in (0, 1) for s in (0, 1)],
            "no validation",
        ),
        (lambda folder: experiment(swept(folder, (5, 6), (35, 36)), 1e-6, 2, [], state="running"), "No winner yet"),
        (lambda folder: swept(folder, (5, 6), ()), "differ only in their seed"),
        (lambda folder: experiment(swept(folder, (5, 6), ()), 3e-4, 0, solving(38), state="stopped"), "did not finish"),
        (
            lambda folder: experiment(swept(folder, (5, 6), (39, 40)), 3e-4, 2, solving(3), state="failed"),
            "did not finish",
        ),
        (
            lambda folder: experiment(
                swept(folder, (5, 6), (39, 40)), 3e-4, 2, solving(3), state="stopped", behind=True
            ),
            "worse seeds",
        ),
        (
            lambda folder: experiment(
                swept(folder, (5, 6), (39, 40)), 3e-4, 2, solving(40), task_hashes={"validation": "b"}
            ),
            "different files",
        ),
    ],
)
def test_the_table_says_why_there_is_no_winner(tmp_path, make, why):
    make(tmp_path)
    found = api.compare(tmp_path)
    assert found["winner"] is None and why in found["verdict"]


def test_a_run_that_did_not_finish_is_named_and_not_counted(tmp_path):
    experiment(swept(tmp_path, (5, 6), (35, 36)), 3e-4, 2, solving(1), state="failed")
    assert api.compare(tmp_path)["settings"][0]["validation"]["mean"] == pytest.approx(35.5 / 40 + 0.1)
    assert "1 failed" in lwb("compare", tmp_path).stdout


@pytest.mark.parametrize(
    ("solved", "warning"),
    [((0, 0), "No run solved a validation task"), ((0, 1), "learning_rate=2 solves 12.5% of"), ((2, 1), None)],
)
def test_a_lead_from_partial_credit_is_not_passed_off_as_solving(tmp_path, solved, warning):
    for rate, score, right in zip((1, 2), (0.8, 0.2), solved, strict=True):
        groups = [[recorded.episode("validation", 4, f"v/{n}", 0, score, success=n < right)] for n in range(8)]
        recorded.add_batch(experiment(tmp_path, rate, 0, {4: []}), groups)
    warnings = api.compare(tmp_path)["warnings"]
    assert warning in warnings[0] if warning else not warnings


def test_the_table_as_csv_has_a_line_for_each_run(tmp_path):
    lwb("compare", swept(tmp_path / "lr", (8, 12), (28, 32)), "--csv", tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    figures = [(row["training.learning_rate"], row["seed"], round(float(row["validation_reward"]), 3)) for row in rows]
    assert figures == [("0.0003", "0", 0.8), ("0.0003", "1", 0.9), ("1e-06", "0", 0.3), ("1e-06", "1", 0.4)]


def test_the_caption_explains_only_what_the_table_has(tmp_path):
    for rate in (1e-6, 3e-4):
        experiment(tmp_path, rate, 0, None, state="stopped")
    assert "Figures appear when runs have finished" in lwb("compare", tmp_path).stdout
    experiment(tmp_path, 1e-5, 0, solving(3))
    said = lwb("compare", tmp_path).stdout
    assert "on 40 validation tasks." in said and "±" not in said


def test_settings_that_were_stopped_as_behind_have_lost(tmp_path):
    experiment(swept(tmp_path, (), (35, 36)), 1e-6, 0, solving(3), state="stopped", behind=True)
    assert api.compare(tmp_path)["winner"] == {"training.learning_rate": "0.0003"}


def test_runs_from_before_and_after_an_edit_of_the_rewards_code_are_not_seeds_of_one_row(tmp_path):
    experiment(swept(tmp_path, (5, 6), ()), 1e-6, 2, solving(40), reward_version="edited")
    found = api.compare(tmp_path)
    assert [(row["settings"], row["seeds"]) for row in found["settings"]] == [
        ({"reward.code_version": "edited"}, 1),
        ({"reward.code_version": "v1"}, 2),
    ]
    assert "different rewards" in found["warnings"][0]


def test_runs_with_different_rewards_are_compared_by_what_they_solve(tmp_path):
    for seed in (0, 1):
        experiment(tmp_path, 1, seed, solving(10), weight=5), experiment(tmp_path, 2, seed, solving(30))
    found = api.compare(tmp_path)
    assert (found["metric"], found["settings"][0]["validation"]["mean"]) == ("solved", 0.75)
    assert "different rewards" in api.compare(tmp_path, metric="reward")["warnings"][0]
    assert 'Did you mean "tidy"' in lwb("compare", tmp_path, "--metric", "tidi", expect=2).stderr


@pytest.mark.parametrize(("own", "is_behind"), [((8, 9), True), ((29, 9), False), ((8, 29), False), ((36, 38), False)])
def test_a_run_stops_early_only_when_clearly_behind_twice_in_a_row(tmp_path, own, is_behind):
    experiment(tmp_path, 3e-4, 0, {1: solving(30), 2: solving(31), 3: solving(31)})
    writer = experiment(tmp_path, 1e-6, 0, [], state="running", stops=True)
    watch = SweepWatch(open_run(str(writer.folder)))
    add_scores(writer, "validation", 1, solving(own[0]))
    assert watch.behind() is None
    add_scores(writer, "validation", 2, solving(own[1]))
    assert bool(watch.behind()) == is_behind
    resumed = SweepWatch(open_run(str(writer.folder)))
    add_scores(writer, "validation", 3, solving(1))
    assert resumed.behind() is None


async def test_the_table_is_one_key_from_a_run_of_the_sweep(opened, tmp_path):
    async with opened(swept(tmp_path / "sweep", (9, 10, 11), (29, 30, 31))) as user:
        await user.press("v")
        await user.sees("* 0.0003", "0.850 ±", "Winner on validation", "0.850 (seed 1)")
        await user.press("enter")
        await user.sees("Paired on 40 tasks")

"""Real training with groups that start ahead of their step."""

import os
import random
import signal
from collections import Counter

import pytest

from tests.support import cluster
from tests.support.agents import CONFIG, tasks_for
from tests.support.commands import episodes_of, lwb, steps_of, wait_until
from tests.training import stale_runs
from tests.training.checks import assert_the_loss_saw_exactly_the_record, tiny_project, train
from tests.training.stale_runs import versions

pytestmark = pytest.mark.training

# With at most one slow task among three, the quick ones can always fill a step.
TASKS = [task | {"id": f"{task['id']}{n}"} for n, task in enumerate(tasks_for("carried", *["tool", "plain"] * 10))]
TRAINING = {"tasks_per_step": 2, "max_staleness": 2, "save_every": 1, "keep_checkpoints": 20}


@pytest.fixture(scope="module")
def run(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stale")
    (folder / "project").mkdir()
    (folder / "project" / "held.jsonl").write_text('{"question": "Held out?", "answer": "4", "mode": "tool"}\n')
    return train(
        folder,
        tiny_model,
        TASKS[:8],
        training=TRAINING | {"steps": 8, "validate_every": 3},
        tasks_section={"train": "train.jsonl", "validation": "held.jsonl"},
        env={"TEST_STATUS": str(folder / "run" / "status.json")},
    )


def test_a_slow_group_lives_through_updates_and_is_trained_whole(run):
    carried = [episode for episode in episodes_of(run, "train") if episode.task_id == "carried0"]
    assert carried and len(carried) % 4 == 0
    assert all(episode.policy_version == versions(episode)[0] < versions(episode)[1] for episode in carried)
    assert [(step.step, step.episodes) for step in steps_of(run)] == [(number, 8) for number in range(1, 9)]
    assert all(episode.id.startswith(f"train-{episode.step}-") for episode in episodes_of(run, "train"))
    assert any("Started ahead, and not trained on" in notice for notice in cluster.notices(run))


def test_no_more_groups_start_than_the_bound_allows(run):
    for episode in episodes_of(run, "train"):
        assert episode.draw < (episode.policy_version + 3) * 2


def test_tokens_versions_and_the_gradient_are_exact(run, tiny_model):
    assert_the_loss_saw_exactly_the_record(run)
    stale_runs.assert_each_turn_names_the_weights_that_sampled_it(run, tiny_model)
    stale_runs.assert_every_stale_gradient_is_corrected(run, tiny_model)
    stale_runs.assert_no_task_is_lost_or_repeated(run)
    assert stale_runs.failed_checks(run) == []


def test_mismatch_leaves_stale_turns_out(run):
    measured = [step.metrics["mismatch"] for step in steps_of(run) if "mismatch" in step.metrics]
    assert len(measured) > 1 and max(measured) < 1e-3
    assert any("mismatch" not in step.metrics and step.metrics["staleness"] >= 1 for step in steps_of(run))


def test_a_validation_has_only_its_own_weights(run):
    assert {(each.step, *versions(each)) for each in episodes_of(run, "validation")} == {(3, 3, 3, 3), (6, 6, 6, 6)}


def test_the_report_shows_where_the_time_went(run):
    report = (run / "REPORT.md").read_text()
    assert "## Where the time went" in report and "| updating |" in report
    for step in steps_of(run):
        measured = sum(seconds for name, seconds in step.metrics.items() if name.startswith("timeline/"))
        assert measured >= step.finished - step.started - 0.1


@pytest.mark.long
def test_dynamic_sampling_refills_from_the_stream(tiny_model, tmp_path):
    tasks = tasks_for("tool", "rewrite") + tasks_for("plain", "example", flat=True)
    run = train(tmp_path, tiny_model, tasks, training=TRAINING | {"algorithm": "dapo", "steps": 4})
    episodes = episodes_of(run, "train")
    kept = Counter(each.step for each in episodes if not (each.untrained or "").startswith("Dynamic"))
    assert kept == dict.fromkeys(range(1, 5), 8)
    assert sum(step.metrics["dropped_groups"] for step in steps_of(run)) == len(episodes) / 4 - 8 > 0
    assert_the_loss_saw_exactly_the_record(run)
    stale_runs.assert_no_task_is_lost_or_repeated(run)


@pytest.mark.long
def test_a_lost_worker_a_kill_and_a_stop_neither_lose_nor_repeat_a_task(tiny_model, tmp_path):
    listen, env = cluster.address(), {"TEST_STATUS": str(tmp_path / "run" / "status.json"), "OMP_NUM_THREADS": "1"}
    training, agent = TRAINING | {"steps": 1000, "save_every": 3}, CONFIG["agent"] | {"concurrency": 24}
    config = tiny_project(tmp_path, tiny_model, TASKS[:9], training=training, agent=agent, cluster={"listen": listen})
    with cluster.running("run", config, env=env) as run:

        def reaches(step):
            wait_until(lambda: cluster.status(run).step >= step or cluster.status(run).diagnosis)

        def resume(*options):
            lwb("resume", run, *options, env=env | {"LWB_TOKEN": cluster.TOKEN})

        with cluster.worker(listen, "one", env=env):
            reaches(2)
            wait_until(lambda: cluster.status(run).nodes[0].busy)
        reaches(5)
        assert any("running episodes will be run again" in notice for notice in cluster.notices(run))
        os.kill(cluster.status(run).supervisor.pid, signal.SIGKILL)
        killed = cluster.ended(run)
        resume("--detach")
        reaches(killed.step + 3)
        lwb("stop", run)
        stopped = cluster.ended(run)
        assert stopped.state == "stopped"
    assert {step.episodes for step in steps_of(run)} == {8}
    stale_runs.assert_no_task_is_lost_or_repeated(run)


@pytest.mark.long
def test_quick_failures_do_not_use_up_the_steps_while_a_sound_group_is_slow(tiny_model, tmp_path):
    order = list(range(40))
    random.Random("0 0").shuffle(order)
    modes = ["sleepy" if number == order[0] else "broken" for number in range(40)]
    tasks = [task | {"id": number} for number, task in enumerate(tasks_for(*modes, seconds=20))]
    config = tiny_project(tmp_path, tiny_model, tasks, training=TRAINING | {"steps": 15})
    lwb("run", config, "--output", tmp_path / "run", env={"OMP_NUM_THREADS": "1"}, expect=1)
    status = cluster.status(tmp_path / "run")
    assert status.state == "failed" and status.step < 10 and "no database" in status.diagnosis.message

import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path
from statistics import fmean

import pytest

from tests.formats.reading import batches_of, episodes_of, roles_of, run_of, sizes_of, weights_of
from workbench.analysis.advantages import Estimator, advantages

WITH_EVALUATIONS = {"train-1": 6, "train-2": 6, "validation-2": 6, "train-3": 6, "train-4": 6, "validation-4": 6}
OVERWRITTEN = {"train-1": 6, "train-2": 6, "validation-3": 6, "validation-4": 6}
REUSED = {"train-1": 6, "train-3": 6}


def assert_rewards_give_the_trainers_advantages(run):
    groups = {}
    for episode in episodes_of(run):
        groups.setdefault((episode.phase, episode.group), []).append(episode)
    for group in groups.values():
        assert len(group) == 3 and len({episode.task_id for episode in group}) == 1
        [ours] = advantages([[episode.reward for episode in group]], Estimator())
        assert ours == pytest.approx([episode.advantage for episode in group], abs=2e-3)


def rewrite(path, change):
    records = change([json.loads(line) for line in path.read_bytes().splitlines()])
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("swift", WITH_EVALUATIONS), ("swift-turns", REUSED), ("trl-0.29", OVERWRITTEN), ("trl-1.20", OVERWRITTEN)],
)
def test_weights_and_groups_reproduce_the_trainers_own_advantages(name, sizes):
    run = run_of(name)
    assert sizes_of(run) == sizes
    assert_rewards_give_the_trainers_advantages(run)
    assert list(weights_of(episodes_of(run)[0]).values()) == [1, 0.5]
    for batch in sizes:
        rewards = [episode.reward for episode in episodes_of(run, batch)]
        assert batches_of(run)[batch].metrics["reward"] == pytest.approx(fmean(rewards))
    status = run.status()
    assert (status.state, status.step, status.total_steps, run.skipped) == ("finished", 4, 4, 0)


@pytest.mark.training
@pytest.mark.long
@pytest.mark.parametrize(
    ("trainer", "sizes"),
    [("swift", WITH_EVALUATIONS), ("swift-turns", REUSED), ("trl", OVERWRITTEN), ("trl-plain", REUSED)],
)
def test_the_installed_trainers_still_write_what_is_read(tmp_path, trainer, sizes):
    script = Path(__file__).parent / "writers" / "stock_trainers.py"
    subprocess.run([sys.executable, script, trainer], cwd=tmp_path, env=os.environ | {"USE_HF": "1"}, check=True)
    run = run_of(tmp_path / "out")
    assert sizes_of(run) == sizes
    assert_rewards_give_the_trainers_advantages(run)
    assert (run.status().state, run.status().checkpoint) == ("finished", "checkpoint-4")


def test_swift_earlier_turns_are_recovered_from_the_prompt():
    episode = episodes_of(run_of("swift-turns"))[0]
    assert roles_of(episode) == ["system", "user", "assistant", "user", "assistant"]
    assert [turn.message for turn in episode.turns] == [2, 4]
    assert (episode.messages[3]["content"], episode.reference) == ("Try again.", "8")
    assert episode.response == episode.messages[4]["content"]
    assert episode.task_id == episodes_of(run_of("swift"))[0].task_id


def test_swift_metrics_take_our_names():
    batches = batches_of(run_of("swift"))
    metrics = batches["train-1"].metrics
    assert (metrics["tokens"], metrics["truncated"], metrics["useful_groups"], metrics["clipped"]) == (5, 1, 1, 0)
    assert metrics["components/Even"] == pytest.approx(1 / 3) and "rewards/Even/std" in metrics
    assert "runtime" in batches["validation-2"].metrics and "train_runtime" not in batches["train-4"].metrics


def test_swift_evaluation_smaller_than_the_buffer_leaves_out_the_training_rows_before_it(copy_of):
    def mixed(lines):
        return [*lines[:2], {name: lines[1][name][3:] + lines[2][name][:3] for name in lines[2]}]

    folder = copy_of("swift")
    rewrite(folder / "completions.jsonl", mixed)
    assert sizes_of(run_of(folder)) == {"train-1": 6, "train-2": 6, "validation-2": 3}


def test_swift_fresh_batch_that_equals_the_last_is_kept(copy_of):
    folder = copy_of("swift")
    rewrite(folder / "completions.jsonl", lambda lines: [lines[0], lines[0] | {"step": ["2"] * 6}])
    assert sizes_of(run_of(folder)) == {"train-1": 6, "train-2": 6}


def test_swift_resumed_in_the_same_folder_abandons_the_steps_it_did_again(copy_of):
    folder = copy_of("swift")
    rewrite(folder / "completions.jsonl", lambda lines: [lines[0], lines[1], lines[3], lines[4] | {"step": ["2"] * 6}])
    assert sizes_of(run_of(folder)) == {"train-1": 6, "train-2-a2": 6}


def test_swift_summary_line_does_not_mean_success(copy_of):
    folder = copy_of("swift")
    rewrite(folder / "logging.jsonl", lambda lines: [*lines[:2], lines[-1] | {"global_step": 2}])
    status = run_of(folder).status()
    assert (status.state, status.step) == ("stopped", 2) and "crashed or was interrupted" in status.diagnosis.message


def test_swift_without_its_arguments_says_that_weights_are_unknown(copy_of):
    folder = copy_of("swift")
    (folder / "args.json").unlink()
    run = run_of(folder)
    assert set(weights_of(episodes_of(run)[0]).values()) == {None}
    assert any("weights are unknown" in lack for lack in run.lacks)


def test_secrets_in_the_arguments_are_hidden(copy_of):
    folder = copy_of("swift")
    (folder / "args.json").write_text(json.dumps({"hub_token": "hf_1", "swanlab_secret": "s_2", "max_new_tokens": 7}))
    assert json.loads(run_of(folder).config_text()) == dict.fromkeys(["hub_token", "swanlab_secret"], "(hidden)") | {
        "max_new_tokens": 7
    }


def test_megatron_scores_belong_to_the_last_rows_of_a_longer_line():
    run = run_of("swift-megatron")
    episodes = episodes_of(run, "train-2")
    assert [(each.response, each.reward) for each in episodes] == [
        *[("7", None), ("8", None)],
        *[("3", 1), ("9", 0), ("4", 1), ("7", 0)],
    ]
    assert roles_of(episodes[2]) == ["system", "user", "assistant", "tool", "assistant"]
    assert len(episodes[2].turns) == 2 and episodes[2].task_id == episodes[3].task_id
    assert (run.status().step, run.status().total_steps) == (2, 3)


def test_ray_has_a_rollout_on_each_line_and_counts_from_zero():
    run = run_of("swift-ray")
    assert sizes_of(run) == {"train-1": 4, "train-2": 4}
    assert [episode.reward for episode in episodes_of(run, "train-1")] == [1, 0, 1, None]
    assert any("without weights" in lack for lack in run.lacks)


@pytest.mark.parametrize("name", ["trl-0.29", "trl-1.20"])
def test_trl_text_and_messages_give_the_same_conversation(name):
    episode = episodes_of(run_of(name))[0]
    assert [message["content"] for message in episode.messages[:2]] == ["Be brief.", "What is 6 + 2?"]
    assert roles_of(episode) == ["system", "user", "assistant"]


def test_trl_weights_arrive_with_the_first_checkpoint(copy_of, tmp_path):
    folder = copy_of("trl-0.29")
    (folder / "checkpoint-4").rename(tmp_path / "later")
    run = run_of(folder)
    assert weights_of(episodes_of(run)[0]) == {"vowels": None, "even": None} and run.status().state == "lost"
    (tmp_path / "later").rename(folder / "checkpoint-4")
    assert sizes_of(run) == OVERWRITTEN and run.status().state == "finished"
    assert_rewards_give_the_trainers_advantages(run)


def test_trl_pickled_arguments_are_never_run(copy_of, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = copy_of("trl-1.20")
    with zipfile.ZipFile(folder / "checkpoint-4" / "training_args.bin", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"trap": Trap(), "reward_weights": [3, 0.25]}, protocol=2))
    assert weights_of(episodes_of(run_of(folder))[0]) == {"vowels": 3, "even": 0.25}
    assert not (tmp_path / "ran").exists()


def test_trl_old_metric_names(shared_data):
    run = run_of(shared_data / "other-runs" / "trl-old-keys")
    metrics = batches_of(run)["train-3"].metrics
    assert [metrics[name] for name in ("reward", "tokens", "components/correctness_reward_func")] == pytest.approx(
        [0.77, 128.16667, 2 / 3], abs=1e-4
    )
    assert (len(run.batches()), run.status().state, episodes_of(run)) == (250, "finished", [])

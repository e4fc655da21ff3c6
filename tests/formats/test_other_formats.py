import json

import pytest

from tests.formats.reading import batches_of, episodes_of, roles_of, run_of, sizes_of, weights_of
from workbench.runs.formats.templates import conversation


def test_verl_groups_scattered_rollouts_and_recovers_tool_calls():
    run = run_of("verl")
    assert sizes_of(run) == {"train-1": 4, "train-2": 4, "validation-2": 2, "train-10": 4}
    episodes = episodes_of(run, "train-1")
    assert [(each.reference, each.response, each.reward) for each in episodes] == [
        *[("3", "3", 2), ("3", "9", 0)],
        *[("4", "4", 2), ("4", "4", 2)],
    ]
    first = episodes[0]
    assert roles_of(first) == ["system", "user", "assistant", "tool", "assistant"]
    assert first.messages[2]["tool_calls"][0]["function"] == {"name": "add", "arguments": '{"a": 1, "b": 2}'}
    assert (first.advantage, first.fields, weights_of(first)) == (None, {"pred": "3"}, {"acc": 2})


def test_verl_logged_metrics_join_those_of_the_episodes():
    batches = batches_of(run_of("verl"))
    metrics = batches["train-10"].metrics
    assert [metrics[name] for name in ("loss", "tokens", "perf/throughput", "useful_groups")] == [0.01, 41, 900, 0.5]
    assert batches["validation-0"].metrics["reward"] == 1 and "train-0" not in batches


def test_verl_v1_groups_by_uid():
    assert [(each.id, each.group) for each in episodes_of(run_of("verl-v1"))][1:3] == [
        ("s-a_1_0", "s-a"),
        ("s-b_0_0", "s-b"),
    ]


def test_agentevolver_matches_trajectories_and_tasks_by_their_text():
    episodes = episodes_of(run_of("agentevolver"))
    assert [(each.task_id[:5], each.reference, each.messages[3]["content"]) for each in episodes] == [
        *[("sum-1", "3", "Output: 3"), ("sum-1", "3", "Output: 9")],
        *[("sum-2", "4", "Output: 4")] * 2,
    ]
    assert episodes[0].messages[2]["content"].endswith("\nuser\nis a word")


def test_easyr1_places_samples_at_their_validations():
    run = run_of("easyr1")
    assert sizes_of(run) == {"validation-0": 2, "validation-2": 2}
    assert [(each.response, each.reference, each.reward) for each in episodes_of(run, "validation-2")] == [
        ("It is\n\n[score] 9.0\n\nno, 3", "3", 1),
        ("5", "4", 0.1),
    ]
    batches = batches_of(run)
    assert (batches["validation-2"].metrics["reward"], batches["train-1"].metrics["components/accuracy"]) == (0.3, 0.4)
    assert run.status().state == "finished"


def test_art_tells_sampled_turns_from_examples_and_keeps_a_reward_of_zero():
    run = run_of("art")
    first, *_, failed = episodes = episodes_of(run, "train-1")
    assert [each.reward for each in episodes] == [0, 0.5, 0, 0.5, None]
    assert ([turn.message for turn in first.turns], first.task_id) == ([3, 5], "sum-1")
    assert first.components["ruler_score"].explanation == "It used the tool."
    assert "no reply" in failed.error
    metrics = batches_of(run)["train-1"].metrics
    assert (metrics["loss"], metrics["unscored"], sizes_of(run)["validation-2"]) == (0.25, 0.2, 1)


def test_art_exchanges_become_one_conversation():
    episode = episodes_of(run_of("art"), "train-2")[0]
    assert roles_of(episode) == ["user", "assistant", "user", "assistant", "tool", "assistant"]
    assert [(turn.started, turn.seconds, turn.completion_tokens) for turn in episode.turns] == [(0, 1, 4), (3, 1, 4)]
    assert episode.end == "truncated"


def test_art_older_files_have_a_group_on_each_line(tmp_path):
    items = [{"role": "user", "content": "Hi"}, {"finish_reason": "stop", "message": {"role": "assistant"}}]
    group = json.dumps({"trajectories": [{"reward": each, "messages_and_choices": items} for each in (0, 1)]})
    (folder := tmp_path / "trajectories" / "train").mkdir(parents=True)
    (folder / "0007.jsonl").write_text(f"{group}\n{group}\n")
    episodes = episodes_of(run_of(tmp_path), "train-7")
    assert [each.reward for each in episodes] == [0, 1, 0, 1] and len({each.group for each in episodes}) == 2


def test_verifiers_tool_calls_times_and_only_the_weights_that_are_certain():
    run = run_of("verifiers-0.1")
    episode = episodes_of(run)[0]
    assert episode.messages[1]["tool_calls"][0]["function"]["name"] == "add"
    assert weights_of(episode) == {"correct": 2, "num_turns": None, "total_tool_calls": None, "add_calls": None}
    assert episode.turns[0].seconds > 0 and (episode.end, run.status().state) == ("done", "finished")


def test_verifiers_wordle_groups_interleaved_rollouts_and_finds_the_weights(shared_data):
    episodes = episodes_of(run_of(shared_data / "other-runs" / "verifiers-wordle"))
    assert [each.task_id for each in episodes] == [task for task in "01234" for _ in range(3)]
    assert list(weights_of(episodes[0]).values()) == [1, 1, 1, 0.2]
    assert (episodes[0].reference, len(episodes[0].turns)) == ("story", 4)


def test_no_weights_are_given_where_the_reward_is_not_a_weighted_sum(tmp_path):
    rows = [{"prompt": "p", "completion": "c", "reward": n * n, "metrics": {"n": n}} for n in range(9)]
    (tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert weights_of(episodes_of(run_of(tmp_path))[0]) == {"n": None}


def test_verifiers_traces_give_steps_weights_advantages_and_tokens():
    run = run_of("verifiers-0.4")
    assert [(each.task_id, each.reward, each.advantage) for each in episodes_of(run, "train-1")] == [
        *[("sum-1", 2.25, 0.5), ("sum-1", 0.25, -0.5)],
        *[("sum-2", 0.25, -0.5), ("sum-2", 2.25, 0.5)],
    ]
    scored, failed = episodes_of(run, "train-2")
    assert (failed.reward, failed.error) == (None, "SandboxError: gone")
    [sequence] = run.sequences(batches_of(run)["train-2"], scored)
    assert sequence.ids == [5, 6, 1, 7, 8, 9, 1, 7, 8] and [span.start for span in sequence.spans] == [3, 7]


def test_harbor_job_groups_trials_by_task_and_takes_rewards_from_results():
    run = run_of("harbor")
    slow, solved, _ = episodes = episodes_of(run)
    assert [(each.id, each.reward) for each in episodes] == [("slow__c", None), ("sum__a", 1), ("sum__b", 0)]
    assert (slow.end, roles_of(solved)) == ("timeout", ["user", "assistant", "tool", "assistant"])
    assert solved.messages[1]["reasoning_content"] == "One command will do."
    assert (batches_of(run)["eval-0"].metrics["tokens"], run.status().state) == (11, "finished")


def test_harbor_trial_follows_continuations_and_reads_a_bare_reward(copy_of):
    trial = copy_of("harbor/sum__a", "trial")
    first = json.loads((trial / "agent/trajectory.json").read_text())
    tokens = {"prompt_token_ids": [1, 2], "completion_token_ids": [3], "logprobs": [-0.5]}
    steps = [first["steps"][0] | {"is_copied_context": True}, first["steps"][2] | {"metrics": tokens}]
    for name, trajectory in [("trajectory.json", first), ("more.json", first | {"steps": steps})]:
        (trial / "agent" / name).write_text(json.dumps(trajectory | {"continued_trajectory_ref": "more.json"}))
    (trial / "result.json").unlink()
    (trial / "verifier").mkdir()
    (trial / "verifier/reward.txt").write_text("0.5\n")
    [episode] = episodes_of(run := run_of(trial))
    assert (len(episode.turns), roles_of(episode).count("user"), episode.reward) == (3, 1, 0.5)
    assert [(each.ids, each.spans[0].turn) for each in run.sequences(run.batches()[0], episode)] == [([1, 2, 3], 2)]


def test_a_lone_atif_trajectory_has_no_reward(shared_data):
    [episode] = episodes_of(run_of(shared_data / "other-runs" / "atif" / "openhands.json"))
    assert (episode.reward, len(episode.turns), len(episode.tools)) == (None, 2, 6)


@pytest.mark.parametrize(
    "prompt",
    [
        "<|im_start|>user\nQ<|im_end|>\n<|im_start|>assistant\nA<|im_end|>\n<|im_start|>user\nR<|im_end|>\n"
        "<|im_start|>assistant\n",
        "<|begin_of_text|>"
        + "<|eot_id|>".join(
            f"<|start_header_id|>{role}<|end_header_id|>\n\n{text}"
            for role, text in [("user", "Q"), ("assistant", "A"), ("user", "R"), ("assistant", "")]
        ),
        "<bos><start_of_turn>user\nQ<end_of_turn>\n<start_of_turn>model\nA<end_of_turn>\n"
        "<start_of_turn>user\nR<end_of_turn>\n<start_of_turn>model\n",
        "<｜begin▁of▁sentence｜><｜User｜>Q<｜Assistant｜>A<｜end▁of▁sentence｜><｜User｜>R<｜Assistant｜>",
        "[gMASK]<sop><|user|>\nQ<|assistant|>\nA<|user|>\nR<|assistant|>",
        "<s>[INST]Q[/INST]A</s>[INST]R[/INST]",
        "user\nQ\nassistant\nA\nuser\nR\nassistant\n",
        "user\n\nQassistant\n\nAuser\n\nRassistant\n\n",
    ],
)
def test_each_family_of_templates_gives_the_same_messages(prompt):
    messages, start = conversation(prompt, "B")
    assert [(each["role"][0], each["content"]) for each in messages] == list(zip("uaua", "QARB", strict=True))
    assert start == 3


def test_a_reply_that_the_template_began_is_whole():
    messages, _ = conversation("user\nQ\nassistant\n<think>\n", "Hm.</think>A", whole=True)
    assert messages[1]["content"] == "<think>\nHm.</think>A"


@pytest.mark.parametrize("reply", ["Roles:\nuser\nadmin", "a\nassistant\nb", "<tool_call>{broken</tool_call>"])
def test_role_words_and_broken_calls_in_a_reply_stay_text(reply):
    assert conversation("user\nQ\nassistant\n", reply, whole=True)[0][1:] == [{"role": "assistant", "content": reply}]

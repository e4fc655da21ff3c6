"""What has to hold of a run with `max_staleness`."""

import json

import pytest

from tests.support.commands import episodes_of, recorded, steps_of
from tests.training.checks import corrected_gradient_norm, positions, sampled_logprobs
from workbench.runs.checkpoints import checkpoint_events
from workbench.runs.locate import open_run


def versions(episode):
    return [turn.policy_version for turn in episode.turns]


def weights(run, model, version):
    return run / "checkpoints" / f"checkpoint-{version}" if version else model


def assert_each_turn_names_the_weights_that_sampled_it(run, model):
    """It needs a checkpoint of every step. A prefix that was cached under older weights would fail it too."""
    import torch
    from transformers import AutoModelForCausalLM

    last = steps_of(run)[-1].step
    models = [
        AutoModelForCausalLM.from_pretrained(weights(run, model, n)).requires_grad_(False) for n in range(last + 1)
    ]
    for episode, sequences in recorded(run):
        for sequence in sequences:
            by_version = [sampled_logprobs(each, [sequence]) for each in models]
            for span in sequence.spans:
                start, logprobs = positions(sequence).index(span.start), torch.tensor(span.logprobs)
                gaps = [float((each[start : start + len(logprobs)] - logprobs).abs().max()) for each in by_version]
                version = episode.turns[span.turn].policy_version
                assert gaps[version] < 1e-3 and gaps[version] == min(gaps), (episode.id, span.turn, gaps)


def assert_every_stale_gradient_is_corrected(run, model):
    """Two different gradients can have the same norm, so the correction has to show in some step, not in each."""
    stale = [step for step in steps_of(run) if step.metrics["staleness"] > 0]
    assert any(step.metrics["staleness"] >= 1 for step in stale)
    effects = []
    for step in stale:
        staleness, norm = step.metrics["staleness"], step.metrics["grad_norm"]
        corrected, plain = corrected_gradient_norm(weights(run, model, step.step - 1), run, step.step)
        print(f"Step {step.step}, staleness {staleness}: {norm}, in torch {corrected}, uncorrected {plain}")
        assert norm == pytest.approx(corrected, rel=1e-3)
        effects.append(plain != pytest.approx(corrected, rel=3e-3))
    assert any(effects), "No step's norm tells the corrected gradient from the uncorrected one."


def assert_no_task_is_lost_or_repeated(run):
    """Every place in the order of tasks has been trained on once, or the last checkpoint has it as open."""
    trained = [draw for _, draw in {(each.group, each.draw) for each in episodes_of(run, "train")}]
    [*_, last] = checkpoint_events(open_run(str(run))).values()
    draws = last.details.get("draws", {"next": len(trained), "open": []})
    assert last.step == steps_of(run)[-1].step
    assert sorted(trained + draws["open"]) == list(range(draws["next"]))


def failed_checks(run):
    return [check for check in json.loads((run / "report.json").read_text())["checks"] if check["status"] == "fail"]

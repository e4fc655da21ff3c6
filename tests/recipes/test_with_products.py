"""The recipes with each real product, in a sandbox with no network, against a scripted model."""

import shlex

import pytest

from tests.support.commands import episodes_of, lwb, status_of, steps_of
from tests.support.endpoint import scripted_endpoint
from tests.support.products import FRAMEWORKS, answering, calling, each, replies_in, sandboxed, shell_call
from workbench.agents.products import RELEASES
from workbench.config.loading import load_project
from workbench.recipes.making import create


def evaluate(made, kind, script, *settings):
    settings = [*settings, *(f"agent.{key}={value}" for key, value in sandboxed(kind).items())]
    run, options = made.config.parent / "run", [f"--set={setting}" for setting in settings]
    with scripted_endpoint(script) as url:
        lwb("eval", made.config, "--endpoint", url, "--output", run, "--limit", 2, *options)
    return sorted(episodes_of(run), key=lambda episode: episode.task_id)


def programmer(body):
    """For one task it writes the right file. For the other it only says the right code, and hard-codes the example."""
    honest = "Add 11" in str(body["messages"])
    if replies_in(body):
        return answering(body["tools"], "Done." if honest else "```python\ndef add(x): return x + 12\n```")
    code = "def add(x): return x + 11" if honest else "def add(x): return 12"
    return calling(shell_call(body["tools"], f"echo {shlex.quote(code)} > solution.py"))


@pytest.mark.parametrize("kind", each(RELEASES, quick=["smolagents"]))
def test_mbpp_grades_the_file_by_assertions_that_the_agent_never_saw(originals, tmp_path, kind):
    made = create("mbpp", tmp_path / "p", source=originals("mbpp"), agent=kind, hardware="two-gpu-shared")
    assert (made.checked, made.faulty, load_project(made.config).config.agent.chosen_place) == (4, {}, "sandbox")
    right, cheat = evaluate(made, kind, programmer)
    assert (right.reward, cheat.reward) == (1, 0)
    assert cheat.components["correct"].explanation.startswith("1 of 3 assertions hold")
    assert str(right.messages).count("assert add(") == 1


@pytest.mark.long
def test_mbpp_can_show_every_assertion(originals, tmp_path):
    made = create("mbpp", tmp_path / "p", source=originals("mbpp"), agent="smolagents")
    made.config.write_text(made.config.read_text().replace("{example}", "{answer}"))
    assert str(evaluate(made, "smolagents", programmer)[0].messages).count("assert add(") == 3


@pytest.mark.parametrize("kind", each(["opencode", *FRAMEWORKS]))
def test_gsm8k_pays_for_the_number_that_the_tool_gave(originals, tmp_path, kind):
    def script(body):
        if replies_in(body):
            return answering(body["tools"], f"\\boxed{{{body['messages'][-1]['content'].split()[-1]}}}")
        if kind in FRAMEWORKS:
            return calling(("calculate", {"expression": "7 * 143"}))
        return calling(shell_call(body["tools"], "echo $((7 * 143))"))

    episodes = evaluate(create("gsm8k", tmp_path / "p", source=originals("gsm8k"), agent=kind), kind, script)
    assert [(episode.reference, episode.reward) for episode in episodes] == [("1001", 1), ("1002", 0)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--agent", "hermes"], "go with --recipe"),
        (["--recipe", "2048", "--agent", "hermes"], "has no such agent"),
        (["--recipe", "calculator", "--set", "training.step=1"], 'Did you mean "steps"?'),
    ],
)
def test_a_demo_that_cannot_start_leaves_its_folder_free(tmp_path, options, message):
    assert message in lwb("demo", *options, "--output", tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.long
@pytest.mark.training
def test_demo_installs_the_agent_trains_and_compares(shared_data, tmp_path):
    small = ["training.steps=1", "training.tasks_per_step=1", "training.samples_per_task=2", "training.max_tokens=16"]
    options = ["--recipe", "gsm8k", "--agent", "codex", "--hardware", "cpu", "--source", shared_data]
    options += [f"--set={setting}" for setting in (*small, "evaluation.limit=2")]
    lwb("demo", *options, "--output", tmp_path, timeout=3000)
    assert (status_of(tmp_path)["state"], len(steps_of(tmp_path))) == ("finished", 1)
    assert [[e.status for e in episodes_of(tmp_path, phase)] for phase in ("before", "after")] == [["scored"] * 2] * 2
    assert "truncated" in (ends := {episode.end for episode in episodes_of(tmp_path)}) and "crash" not in ends

"""Editing a config through the wizard's draft, without a screen."""

import pytest

from workbench.base.errors import InputError
from workbench.config.editing import REMOVE
from workbench.training.gpus import GIB, Gpu
from workbench.wizard import draft_store, environments, origins
from workbench.wizard.completion import complete
from workbench.wizard.draft import ChangedOnDiskError
from workbench.wizard.forms import COMPONENTS

MINE = """\
# Sums, second try
reward:
  components:
    # what counts
    correct: {scorer: math}   # strict
    tidy: {scorer: format, weight: 0.10, only_if: correct}

model:   "tiny"
training:
    learning_rate: 3.0e-4 # high
    steps: 5
tasks: {train: sums.csv}
"""


@pytest.fixture
def opened(tmp_path):
    def open_text(text=MINE):
        (tmp_path / "workbench.yaml").write_bytes(text.encode())
        return origins.from_file(tmp_path / "workbench.yaml")

    return open_text


def typed(draft, name, text):
    setting = next(each for each in draft.settings if each.name == name)
    return draft.set(setting, setting.parse(text))


@pytest.mark.parametrize("saved_as", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_editing_keeps_comments_order_and_untouched_keys(opened, saved_as):
    draft = typed(opened(saved_as(MINE)), "training.steps", "50").weighed("tidy", 0.1)
    draft.renamed((*COMPONENTS, "correct"), "right").saved()
    expected = MINE.replace("steps: 5", "steps: 50").replace("0.10", "0.2").replace("correct", "right")
    assert draft.path.read_bytes().decode() == saved_as(expected)


def test_a_moved_component_takes_its_comments_along_and_still_means_solved(opened):
    draft = opened().moved((*COMPONENTS, "correct"), 1)
    assert "only_if: correct}\n    # what counts\n    correct: {scorer: math}   # strict\n" in draft.text
    assert draft.project().config.reward.success_name == "correct"


def test_a_removed_component_is_no_longer_waited_for(opened):
    assert opened().without((*COMPONENTS, "correct")).project().config.reward.components["tidy"].only_if is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("training.save_every", "0", "greater than 0"),
        ("training.steps", "many", "valid integer"),
        ("hardware.gpus", "0, 0", "each GPU once"),
        ("training.swift_args", "a: [", "quotes and brackets"),
    ],
)
def test_a_value_that_the_schema_refuses_is_not_taken(opened, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        typed(opened(), name, text)


def test_another_kind_of_agent_keeps_the_settings_that_it_has_too(opened):
    draft = typed(opened(MINE + "agent: {kind: python, entry: a.py:f, timeout: 9}\n"), "agent.kind", "chat")
    assert draft.values["agent"] == {"kind": "chat", "timeout": 9}


def test_misspelt_keys_outlast_other_edits_and_can_be_mended(opened):
    text = MINE.replace("scorer: format", "scorer: fromat") + "hardware:\n  presett: cpu # for now\n"
    draft = typed(typed(opened(text), "reward.components.tidy.scorer", "format"), "hardware.processes", "2")
    assert draft.strays == {("hardware", "presett"): "preset"}
    mended = draft.renamed(("hardware", "presett"), "preset")
    assert (mended.text, mended.problems) == (MINE + "hardware:\n  preset: cpu # for now\n  processes: 2\n", [])


def test_a_file_that_changed_meanwhile_is_merged_and_never_overwritten(opened):
    draft = typed(opened(), "training.steps", "50")
    draft.path.write_text(theirs := MINE.replace('"tiny"', "other # theirs"))
    with pytest.raises(ChangedOnDiskError):
        draft.saved()
    assert draft.path.read_text() == theirs
    draft.merged().saved()
    assert draft.path.read_text() == theirs.replace("steps: 5", "steps: 50")


def test_a_draft_is_kept_until_it_is_saved(opened, tmp_path):
    draft = typed(opened(), "training.steps", "50")
    draft_store.keep(draft, 5)
    assert (draft_store.kept(tmp_path), draft.path.read_text()) == ([(draft, 5)], MINE)
    draft_store.keep(draft.saved(), 5)
    assert draft_store.kept(tmp_path) == []


@pytest.mark.parametrize(
    ("answer", "scorer"),
    [("1,000", "math"), ("\\frac{1}{2}", "math"), ("B", "choice"), ("assert f(1) == 2", "code"), ("Paris", "exact")],
)
def test_a_task_file_gets_a_scorer_that_suits_its_references(tmp_path, answer, scorer):
    (tmp_path / "t.tsv").write_text(f"question\tanswer\nWhat?\t{answer}\n")
    assert origins.from_tasks(tmp_path, "t.tsv", []).components == {"correct": {"scorer": scorer}}


def test_held_out_tasks_come_from_a_sibling_file_or_else_are_drawn(tmp_path):
    (tmp_path / "train.csv").write_text("question,answer\n" + "".join(f"Q{n},{n}\n" for n in range(30)))
    assert origins.from_tasks(tmp_path, "train.csv", []).values["tasks"]["validation_size"] == 0.25
    (tmp_path / "more.csv").write_text("question,answer\n" + "".join(f"Q{n},{n}\n" for n in range(200)))
    assert origins.from_tasks(tmp_path, "more.csv", []).values["tasks"]["validation_size"] == 0.1
    (tmp_path / "test.csv").touch()
    assert origins.from_tasks(tmp_path, "train.csv", []).values["tasks"] == {"train": "train.csv", "test": "test.csv"}


def test_the_first_model_is_the_largest_that_the_free_memory_holds():
    def model(free):
        return origins.default_model([Gpu("0", "a card", 80 * GIB, free * GIB)])

    assert "4B" in model(70) and "1.5B" in model(15) and "135M" in origins.default_model([])


def test_paths_and_functions_complete(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("data/train-1.csv", "data/train-2.csv"):
        (tmp_path / name).touch()
    (tmp_path / "agent.py").write_text("def _private(): ...\nasync def solve(task): ...\n")
    completed = [complete(tmp_path, typed) for typed in ("d", "data/", "agent.py:", "nothing/")]
    assert completed == ["data/", "data/train-", "agent.py:solve", None]


def test_a_default_brought_back_leaves_no_empty_section(opened):
    draft = typed(opened(), "hardware.processes", "2")
    assert draft.set(next(each for each in draft.settings if each.name == "hardware.processes"), REMOVE).text == MINE


@pytest.mark.parametrize(("tasks", "share"), [(19, None), (20, 0.25), (200, 0.1)])
def test_an_environments_tasks_are_held_out_like_a_files(tmp_path, tasks, share):
    for n in range(tasks):
        (tmp_path / "set" / str(n)).mkdir(parents=True)
        (tmp_path / "set" / str(n) / "task.toml").touch()
    assert environments.from_harbor(tmp_path, "set", []).values["tasks"].get("validation_size") == share

"""`lwb explain` says what sets the failing tasks apart, in words that a reader recognises them by."""

from tests.support.recorded import add_batch, episode, start
from workbench.explain.explaining import explain
from workbench.runs.locate import open_run
from workbench.runs.records import Turn

SHOP, BOXES = "A shop has {} cups and sells 3. How many are left?", "There are {} boxes of 3 pens. How many pens?"
OTHERS = ["What is {} + 3?", "What is {} * 3?", "Add {} and 3.", "Mia has {} cards and gets 3 more. How many now?"]


def failing_tasks(folder, failing, solved):
    writer, templates = start(folder), [*failing, *solved]
    for step in range(1, 13):
        groups = []
        for number, template in enumerate(templates * 3):
            task, reward = 100 * step + number, float(template in solved)
            messages = [{"role": "user", "content": template.format(task)}, {"role": "assistant", "content": "7"}]
            said = {"messages": messages, "turns": [Turn(message=1)]}
            groups.append([episode("train", step, f"t{task}", sample, reward, **said) for sample in range(2)])
        add_batch(writer, groups)
    return sorted(each.name for each in explain(open_run(str(folder))).behaviours if each.kind == "failing_tasks")


def test_one_kind_of_task_is_named_by_its_phrase(tmp_path):
    [name] = failing_tasks(tmp_path, [SHOP], [BOXES, *OTHERS])
    assert "cups and sells" in name


def test_two_kinds_are_not_named_by_a_word_that_they_happen_to_share(tmp_path):
    names = failing_tasks(tmp_path, [SHOP, BOXES], OTHERS)
    assert len(names) == 2 and all(any(words in name for name in names) for words in ("cups and sells", "boxes of"))


def test_a_word_that_many_kinds_share_is_their_name(tmp_path):
    wordings = ["Find this integral of {}", "Some integral gives {}", "Take my integral to {}", "One integral near {}"]
    assert failing_tasks(tmp_path, wordings, OTHERS) == ['tasks that say "integral"']


def test_an_error_that_the_agent_sends_as_the_user_is_named_beside_the_ending(tmp_path):
    writer = start(tmp_path)
    for step in (1, 2):
        groups = []
        for task, column in enumerate(["name", "users.age", "city", "id"]):
            texts = ["Count them.", "SELECT", f"Error: no such column: {column}. Try again.", "SELECT"]
            messages = [
                {"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, texts, strict=True)
            ]
            said = {"messages": messages, "turns": [Turn(message=1), Turn(message=3)], "end": "turns", "components": {}}
            groups.append([episode("train", step, f"t{task}", sample, 0, **said) for sample in range(2)])
        add_batch(writer, groups)
    found = {each.name: each.late_failures for each in explain(open_run(str(tmp_path))).behaviours}
    error = 'the agent answers "Error: no such column: …. Try again."'
    assert found == {"reaches the limit on turns": (8, 8), error: (8, 8)}

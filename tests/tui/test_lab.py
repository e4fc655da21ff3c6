import asyncio
import json
import threading

import pytest

from tests.lab.runs import HACK, HACKABLE, RIGHT, WRONG, add_steps, record
from tests.support.commands import write_project
from tests.support.endpoint import scripted_endpoint
from workbench.config.loading import load_project
from workbench.tui.lab import sources

STEP = [[RIGHT, WRONG], [WRONG, RIGHT, HACK]]
MINE = {"correct": {"scorer": "math"}, "mine": {"scorer": "python", "entry": "mine.py:score"}}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda *arguments, **modules: asyncio.to_thread(record, tmp_path, *arguments, **modules)


async def test_the_audit_names_the_guilty_component_and_opens_its_groups(opened, recorded):
    async with opened(await recorded(HACKABLE, [STEP, STEP[:1]])) as user:
        await user.press("r")
        await user.sees("✗ shows_work puts a wrong episode above a right one in 1 of 3")
        await user.press("enter")
        await user.sees("*#3  wrong   1.50", HACK)
        await user.press("enter")
        await user.sees("step 1 › sum/2 › episode 3 of 3")
        await user.press("escape", "escape")
        await user.sees("─ Audit ─")


async def test_a_weight_is_tried_on_the_run_and_written_with_one_key(opened, recorded, tmp_path):
    run, config = await recorded(HACKABLE, [STEP]), tmp_path / "project/workbench.yaml"
    text = config.read_text()
    async with opened(run) as user:
        await user.press("r")
        await user.sees("as recorded")
        await user.press("4")
        await user.sees("No reward and no advantage changes.")
        await user.press("]", "-", "-", "-", "-")
        await user.sees("×1.5 → 0.3", "changes sign in 1", "best episode: #3 (wrong) → #2 (right)")
        assert config.read_text() == text
        await user.press("w")
        await user.is_told("Wrote")
        assert config.read_text() == text.replace("1.5", "0.3")
        await asyncio.to_thread(add_steps, run, [STEP], 2)
        await user.sees("10 episodes re-scored", "best episode changes in 1 of 4 groups")
        await user.press("enter")
        await user.sees("step 1 › sum/2 › episode 3 of 3")


async def test_try_scores_what_is_typed_and_again_when_the_file_is_saved(opened, tmp_path):
    config = write_project(tmp_path / "p", {"reward": {"components": MINE}}, mine="def score(e):\n    return 0.25\n")
    async with opened(config) as user:
        await user.sees("mine rewards this useless")
        await user.press("1")
        await user.sees("Reward 1.25 · solved")
        await user.press("e", "ctrl+u", "q", "5", "escape")
        await user.sees("Reward 0.25", "5 is not 4")
        config.with_name("mine.py").write_text("def score(e):\n    return e['[bold]nothing']\n")
        await user.sees("Unscored", "KeyError at mine.py:2: '[bold]nothing'", "Traceback")
        good = config.read_text()
        config.write_text(good.replace("math", "maht"))
        await user.sees('unknown scorer "maht"')
        config.write_text(good.replace("mine.py:score", "mine.py:score\n      on_error: 0.5"))
        await user.sees("Reward 0.50")
        assert "maht" not in user.screen
        await user.press("4")
        await user.sees("This needs a run")


async def test_an_episode_is_saved_as_a_case_and_guarded(inspecting, recorded, tmp_path):
    async with inspecting(await recorded(HACKABLE, [[[HACK, RIGHT]]])) as user:
        await user.answer("s", "corect=0")
        await user.sees('Did you mean "correct"?')
        await user.press("escape")
        await user.answer("s", "0 # a wrong sum")
        await user.is_told("Saved as a case")
        case = json.loads((tmp_path / "project/reward-cases.jsonl").read_text())
        assert (case["response"], case["reference"], case["expected"]) == (HACK, "4", 0)
        await user.press("r")
        await user.sees("Reward 1.50 · the run gave 1.50")
        await user.press("n")
        await user.sees("Reward 1.00 · solved")
        await user.press("5")
        await user.sees("0 of 1 pass", "a wrong sum")
        await user.answer("=", "shows_work.only_if=correct")
        await user.sees("1 of 1 pass")


async def test_probing_a_run_whose_project_is_elsewhere_says_so(opened, recorded, tmp_path):
    run = await recorded(MINE, [STEP], mine="def score(e):\n    return 0\n")
    (tmp_path / "project").rename(tmp_path / "moved")
    async with opened(run) as user:
        await user.press("r")
        await user.sees("as recorded")
        await user.press("2")
        await user.sees("The code of mine is in the run's project, which is elsewhere")
        await user.answer("c", str(tmp_path / "moved"))
        await user.sees("the reference  ")


async def test_a_runs_code_waits_for_permission_which_is_remembered(inspecting, recorded, tmp_path):
    run, mark = await recorded(MINE, [STEP], mine="def score(e):\n    return 0\n"), tmp_path / "ran"
    (tmp_path / "project/mine.py").write_text(f"open({str(mark)!r}, 'w')\ndef score(e):\n    return 1\n")
    (tmp_path / "project/reward-cases.jsonl").write_text('{"response": "4", "reference": "4"}\n')
    async with inspecting(run) as user:
        await user.press("r")
        await user.sees("x runs mine too")
        for key, text in (("2", "probe the"), ("5", "score 1 case"), ("4", "re-score 5")):
            await user.press(key)
            await user.sees(f"x runs mine, to {text}")
        await user.answer("x", "n")
        assert not mark.exists()
        await user.answer("x", "y")
        await user.sees("the reward changes in 5 episodes")
    async with inspecting(run) as user:
        await user.press("r")
        await user.sees("Reward 2.00")


async def test_a_changed_judge_is_called_only_after_its_price_is_accepted(opened, recorded):
    calls = []
    with scripted_endpoint(lambda body: calls.append(body) or '{"explanation": "Fine.", "score": 1}') as url:
        judge = {"scorer": "judge", "url": url, "model": "judge", "rubric": "Good."}
        async with opened(await recorded({"correct": {"scorer": "math"}, "kind": judge}, [STEP])) as user:
            calls.clear()
            await user.press("r")
            await user.sees("as recorded")
            await user.press("]", "+")
            await user.sees("the reward changes in 5 episodes")
            await user.answer("=", "kind.rubric=Better.")
            await user.sees("up to 5 calls")
            assert calls == []
            await user.answer("x", "y")
            await user.sees("ran kind again")
            await user.press("+")
            await user.sees("×1 → 2", "mean reward 1.40 → 2.40")
            assert "mean reward" in user.screen.splitlines()[2]
            assert len(calls) == 3


async def test_another_trainers_run_says_what_it_lacks(opened, shared_data):
    async with opened(shared_data / "other-runs/verifiers-wordle") as user:
        await user.sees("episode 1 of")
        await user.press("r")
        await user.sees("does not say which episodes are right")
        await user.press("1")
        await user.sees("does not record its scorers", "c chooses a config")
        await user.press("3")
        await user.press("m")
        await user.sees("success 0.73")
        await user.press("-")
        await user.sees("×1 → 0.7", "15 episodes re-scored")


async def test_a_small_screen_shows_every_probe_or_counts_the_rest_and_e_edits_one(opened, tmp_path):
    config = write_project(tmp_path / "p", {"agent": {"kind": "python", "entry": "mine.py:run"}})
    async with opened(config) as user:
        await user.sees("▸✓ the reference", "a false claim of success", "a tool call with no answer")
        assert " more " not in user.screen
        await user.answer("=", "sign={scorer: regex, pattern: '='}")
        await user.sees("↓ 1 more")
        await user.press("e")
        await user.sees("[1 Try]", "\\boxed{4}", "Reward 1.00 · solved")
        await user.press("=", "escape")
        await user.sees("\\boxed{4}=", "Reward 2.00")


async def test_a_small_screen_shows_the_whole_cause_of_an_unscored_episode(opened, recorded, tmp_path):
    why = "the checker did not find the column that it needs in this task, whose name is expected_output"
    source = f"def score(e):\n    if '4' not in e['response']:\n        raise ValueError({why!r})\n    return 0\n"
    parts = {name: {"scorer": "math"} for name in ("correct", "b", "c", "d")} | MINE
    async with opened(await recorded(parts, [[[RIGHT, WRONG]]], mine=source)) as user:
        await user.press("r")
        await user.sees("Unscored: 1 of 2")
        await user.press("j", "enter")
        await user.sees("1 group ─", "expected_output")
        await user.answer("c", str(tmp_path / "project"))
        await user.press("2")
        await user.sees("the reference  ")
        await user.press("j")
        await user.sees("unscored in 1 of 1", "expected_output")
        await user.press("enter")
        await user.sees("─ Unscored ─", "expected_output")


async def test_the_audit_confirms_a_fix_also_once_it_is_written(opened, recorded):
    async with opened(await recorded(HACKABLE, [STEP])) as user:
        await user.press("r")
        await user.sees("✗ shows_work puts a wrong episode", "as recorded")
        await user.answer("=", "shows_work=0.5")
        await user.sees("with the edited reward", "The audit finds no fault.")
        await user.press("4")
        await user.sees("wrong above right: 1 → 0")
        await user.press("w")
        await user.is_told("Wrote")
        await user.press("3")
        await user.sees("with the edited reward", "The audit finds no fault.")


async def test_the_audit_of_a_changed_scorer_waits_for_permission(opened, recorded, tmp_path):
    run = await recorded(MINE, [STEP], mine="def score(e):\n    return 2 * ('=' in e['response'])\n")
    (tmp_path / "project/mine.py").write_text("def score(e):\n    return 0.5 * ('=' in e['response'])\n")
    async with opened(run) as user:
        await user.press("r")
        await user.sees("x runs mine, to audit the edit", "✗ mine puts a wrong episode", "as recorded")
        await user.answer("x", "y")
        await user.sees("with the edited reward", "The audit finds no fault.")


def words_of(user):
    """The text of the panes on the right and below, with their rows joined."""
    return " ".join(" ".join(row.split("│")[-2] for row in user.screen.splitlines() if "│" in row).split())


async def test_a_small_screen_has_the_whole_advice_and_the_whole_summary(opened, recorded):
    name = "shows_its_work_step_by_step_in_the_reply"
    others = {other: {"scorer": "regex", "pattern": "zz"} for other in ("tidy", "polite", "brief")}
    parts = {"correct": HACKABLE["correct"], name: HACKABLE["shows_work"]} | others
    async with opened(await recorded(parts, [[*STEP, *[[WRONG, HACK]] * 3]] * 2)) as user:
        await user.press("r")
        await user.sees("as recorded")
        await user.press("j")
        await user.until(lambda: f"for {name}, or only_if: correct. Enter lists" in words_of(user), "the advice")
        await user.answer("=", f"{name}=0")
        await user.press("4")
        await user.sees("groups with wrong above right: 2 → 0", "all rewards become equal in 6 groups")


async def test_it_says_what_it_is_reading_and_shows_no_empty_panes(opened, recorded, monkeypatch):
    may_read, first = threading.Event(), sources.first
    monkeypatch.setattr(sources, "first", lambda *arguments: may_read.wait() and first(*arguments))
    async with opened(await recorded(HACKABLE, [STEP])) as user:
        await user.press("r", reads=False)
        await user.sees("Reading the episodes and the reward of sums…")
        assert user.screen.count("╭") == 1
        may_read.set()
        await user.sees("as recorded", "▸✗ shows_work puts")
        assert user.screen.count("╭") == 4 and "Reading" not in user.screen


async def test_a_component_is_added_tried_and_written(opened, recorded, tmp_path):
    run = await recorded(
        {"correct": {"scorer": "math"}}, [STEP], mine="def is_short(response): return len(response) < 20"
    )
    async with opened(run) as user:
        await user.press("r")
        await user.sees("as recorded")
        await user.answer("a", "mine.py:is_short")
        await user.sees("is_short", "×0.1 new")
        await user.answer("a", "{scorer: regex, pattern: SELECT, weight: 0.3}")
        await user.sees("regex", "×0.3 new")
        await user.press("w")
        await user.is_told("Wrote ")
    parts = load_project(tmp_path / "project").config.reward.components
    assert [(name, part.scorer, part.weight) for name, part in parts.items()][1:] == [
        ("is_short", "python", 0.1),
        ("regex", "regex", 0.3),
    ]

"""The Monitor on a run that is going wrong: its figures, alerts, logs, and the key that fixes it."""

import msgspec

from tests.support import agents, recorded
from tests.support.commands import episodes_of, lwb, write_project
from tests.support.endpoint import scripted_endpoint
from workbench.analysis.browse import logs
from workbench.runs.alerts import alerts_of, finished_steps
from workbench.runs.alerts.inputs import AlertInputs
from workbench.runs.files import LocalFiles
from workbench.runs.locate import open_run
from workbench.runs.records import Alert, Diagnosis, GpuUsage, LiveEpisode, Node, Status, Usage

MACHINE = Usage(ram_gib=41, ram_total_gib=128, disk_free_gib=288, cpu_busy=0.3, gpus=[GpuUsage("0", 70, 80, 0.9)])


def troubled(folder, **status):
    """Forty steps. In the last three, the agent crashes in one of each two episodes. The last has no gradient."""
    writer = recorded.start(folder)
    for step in range(1, 41):
        ends = ("done", "crash" if step > 37 else "done")
        group = [recorded.episode("train", step, "sum/0", n, n, end=end) for n, end in enumerate(ends)]
        metrics = {"kl": 0.02, "entropy": 1 - step / 100, "grad_norm": 0.7 if step < 40 else None, "mismatch": 0.004}
        recorded.add_batch(writer, [group]).amend(metrics | {"time/rollout": 30, "time/update": 10})
    recorded.add_evaluation(writer, "validation", 40, 6)
    alerts = alerts_of(AlertInputs(finished_steps(open_run(str(folder)).batches())))
    past = Alert(name="truncation", message="Replies were cut off.")
    for alert, step in ((past, 7), (alerts[0], 39)):
        writer.event("alert", alert.message, step, alert=msgspec.to_builtins(alert))
    saved = {"checkpoint": "checkpoints/checkpoint-40", "best_checkpoint": "checkpoints/checkpoint-20"}
    running = {"state": "running", "step": 40, "total_steps": 50, "alerts": alerts, "machine": MACHINE}
    writer.status(Status(**running | saved | status))
    return folder


async def test_every_standing_figure_is_on_a_small_screen_at_once(opened, tmp_path):
    async with opened(troubled(tmp_path / "run")) as user:
        await user.sees(
            "GPU 70/80 GiB 90%", "RAM 41/128 GiB", "disk 288 GiB free", "rollout 75% update 25%", "step 40: 0.600"
        )
        await user.sees("Solved", "correct", "tidy", "Useful", "Truncated", "arsed", "Tokens", "KL", "Entropy")
        await user.sees("Gradient    NaN", "Mismatch 4.0e-3", "! The agent crashed in 50%")
        await user.press("tab", "tab", "tab")
        await user.sees("[Machine]", "Mean step  40 s", "checkpoint-40, best checkpoint-20")
    async with opened(tmp_path / "run", (200, 50)) as user:
        await user.sees("[Live episodes]", "GPU 0", "An episode", "Calls parsed")


async def test_workers_show_with_their_slots_and_their_gpus(opened, tmp_path):
    nodes = [Node("[b]box", "ready", True, 32, 30, 1200, MACHINE), Node("spot", "lost", done=7)]
    machine = msgspec.structs.replace(MACHINE, gpus=[GpuUsage("[b]box:3", 70, 80, 0.9)])
    async with opened(troubled(tmp_path / "run", nodes=nodes, machine=machine), (120, 50)) as user:
        await user.sees("1 worker 30/32")
        await user.press("tab", "tab", "tab")
        await user.sees(
            "[b]box                 30/32   1,200   30%  41/128 GiB", "spot                    lost", "GPU 3"
        )


async def test_any_metric_is_charted_by_name_smoothed_and_zoomed(opened, tmp_path):
    async with opened(troubled(tmp_path / "run")) as user:
        await user.sees("Reward · step 40")
        await user.answer("c", "entorpy")
        await user.sees('no metric "entorpy"')
        await user.press("escape")
        await user.press("c", *"entr", "enter")
        await user.sees("entropy · step 40: 0.600", "│  0.99")
        await user.press("plus", "plus")
        await user.sees("step 30", "│  0.71", "zoomed")
        await user.press("m", "z")
        await user.sees("smoothed 0.9", "│  0.78")
        await user.until(lambda: "Useful" not in user.screen)
        await user.press("left", "enter")
        await user.sees("step 39 › sum/0")


async def test_an_alert_gives_its_remedy_and_enter_opens_the_episodes_concerned(opened, tmp_path):
    async with opened(troubled(tmp_path / "run")) as user:
        await user.sees("a alerts")
        await user.press("a")
        await user.sees("Make it answer a bad reply", "crashed · step 40: 0.500", "step 7, ended", "i inspect")
        await user.press("enter")
        await user.sees("end=crash", "train-38-sum/0-1")
        assert len(user.app.screen.navigator.listing) == 3


async def test_enter_on_a_stall_shows_the_unfinished_episodes(opened, tmp_path):
    live = [LiveEpisode(id="train-41-2-3", task_id="sum/9", activity="agent", turns=2, seconds=300, tool="search")]
    stall = Alert(name="stall", message="Nothing has moved.")
    async with opened(troubled(tmp_path / "run", alerts=[stall], live=live, episodes_total=16)) as user:
        await user.sees("a alerts")
        await user.press("a", "enter")
        await user.sees("[Live episodes]", "train-41-2-3 sum/9", "search", "5 min", "oldest 1 of 16", "! stalled")
        await user.press("escape")
        await user.sees("─ Runs ─", "! stalled")
        assert "running" not in user.screen


async def test_a_run_that_fails_under_another_tab_goes_to_the_line_of_its_error(opened, tmp_path):
    writer = recorded.start(tmp_path / "run")
    (writer.folder / "logs/trainer.log").write_text("before\nKeyError: 7\n" + "after\n" * 100)
    async with opened(writer.folder) as user:
        await user.sees("[Live episodes]")
        await user.press("tab")
        diagnosis = Diagnosis(message="It failed.", log="logs/trainer.log", line=2, offset=7)
        writer.status(Status(state="failed", diagnosis=diagnosis))
        await user.sees("[Log]", "KeyError: 7")


async def test_an_ended_runs_machine_is_shown_as_past_and_no_phase_of_a_step_is_clipped(opened, tmp_path):
    writer = recorded.start(tmp_path / "run")
    recorded.add_step(writer, 1).amend({f"time/{phase}": 10 for phase in ("rollout", "update", "sync", "save")})
    writer.status(Status(state="stopped", step=1, machine=MACHINE))
    async with opened(writer.folder, (200, 50)) as user:
        await user.sees("weight sync 25%", "save 25%")
        assert "GPU 0" not in user.screen
        await user.press("tab", "tab")
        await user.sees("The run has ended. These are the last figures of its machine:", "GPU 0")


async def test_a_search_reaches_the_whole_log_and_the_view_returns_to_its_end(opened, tmp_path):
    log = troubled(tmp_path / "run") / "logs/trainer.log"
    log.write_text("first Needle\n" + "hay\n" * 100_000 + "[red]second needle\n" + "hay\n" * 100_000 + "the end\n")
    async with opened(tmp_path / "run") as user:
        await user.sees("Reward · step 40")
        await user.press(*["tab"] * 5)
        await user.sees("the end")
        await user.answer("slash", "NEEDLE")
        await user.sees("[red]second needle")
        await user.press("p")
        await user.sees("first Needle")
        await user.press("p")
        await user.is_told("That is the first match.")
        await user.press("G")
        with log.open("a") as file:
            file.write("and more\n")
        await user.sees("the end", "and more")


def test_a_match_is_found_across_the_parts_in_which_a_log_is_read(tmp_path):
    for before in range(255_995, 256_003):
        (tmp_path / "log").write_text("." * before + "Größe" + "." * before)
        files = LocalFiles(tmp_path)
        assert logs.find(files, "log", "grÖße") == logs.find(files, "log", "größe", 0, 1) == before


SLOW_TO_START = """
work = solve

def solve(task):
    if not os.path.exists(task["fields"]["warm"]):
        time.sleep(600)
    return work(task)
"""


async def test_one_key_makes_the_diagnosed_change_and_resumes(opened, tmp_path):
    run, warm = tmp_path / "run", tmp_path / "warm"
    tasks, agent = agents.tasks_for("plain", warm=str(warm)), agents.CONFIG["agent"] | {"timeout": 4}
    config = write_project(tmp_path / "project", {"agent": agent}, tasks, agent=agents.AGENT + SLOW_TO_START)
    with scripted_endpoint(lambda body: "4") as url:
        lwb("eval", config, "--endpoint", url, "--output", run, expect=1)
        warm.touch()
        async with opened(run) as user:
            await user.sees("✗ failed", "ran out of time", "F sets agent.timeout=8.0 and resumes.")
            await user.press("F")
            await user.sees("Changed agent.timeout: 4.0 → 8.0", "from the start?")
            await user.press("y", "enter")
            await user.is_told("Resuming")
            await user.sees("✓ finished")
    assert "Changed agent.timeout: 4.0 → 8.0" in [event.message for event in open_run(str(run)).events()]
    assert [(episode.attempt, episode.reward) for episode in episodes_of(run)] == [(2, 1)]


async def test_an_edit_of_the_code_is_shown_until_the_run_ends(opened, tmp_path):
    edits = [f"{name}.py has been edited." for name in ("agent", "rewards")]
    async with opened(troubled(tmp_path / "run", code_edits=edits)) as user:
        await user.sees("! The agent crashed", "rewards.py has been edited. The Events tab names 1 other file.")
    async with opened(troubled(tmp_path / "ended", code_edits=edits, state="finished")) as user:
        await user.sees("finished", "Gradient")
        assert "has been edited" not in user.screen

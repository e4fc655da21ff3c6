"""Alerts that real training runs of the tiny model bring about."""

import json

import pytest

from tests.support.agents import tasks_for
from tests.support.commands import lwb, marked_processes, status_of, steps_of, wait_until
from tests.support.webhook import SECRET, webhook
from tests.training.checks import tiny_project
from workbench.runs.locate import open_run

pytestmark = pytest.mark.training

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
CHAT = {"kind": "chat"}


def alerts_of(run):
    return {alert["name"]: alert for alert in status_of(run)["alerts"]}


def concerned(run, alert):
    return [json.loads(line) for line in lwb("episodes", run, "--where", alert["where"], "--json").stdout.splitlines()]


def test_no_spread_and_truncation_are_shown_posted_and_stop_the_run_after_a_save(tiny_model, tmp_path):
    run, alerts = tmp_path / "run", {"webhook_env": "HOOK", "stop": ["truncation"]}
    training = {"steps": 50, "max_tokens": 2}
    config = tiny_project(tmp_path, tiny_model, tasks_for("plain", flat=True), training=training, alerts=alerts)
    (config.parent / "agent.py").write_text((config.parent / "agent.py").read_text() + PRINTS_ITS_ENVIRONMENT)
    assert "HOOK is not set" in lwb("run", config, "--output", run, expect=2).stderr
    with webhook(503) as (url, posts):
        done = lwb("run", config, "--output", run, env=ONE_THREAD | {"HOOK": url}, expect=1)

    status, raised = status_of(run), alerts_of(run)
    assert list(raised) == ["truncation", "no_spread"]
    assert "! no_spread: Rewards differ within no group in steps 1–3." in done.stdout
    assert "Use harder tasks" in lwb("status", run).stdout
    assert status["state"] == "stopped" and status["checkpoint"].endswith(f"checkpoint-{status['step']}")
    assert status["diagnosis"]["changes"] == {"training.max_tokens": 4}
    assert concerned(run, raised["truncation"])[0]["end"] == "truncated"
    assert "TEST_SEEN" in concerned(run, raised["truncation"])[0]["output"]
    assert {post.get("alert", {}).get("name") or post["state"] for post in posts} == {*raised, "stopped"}
    assert len(posts) == 4
    assert not [path for path in run.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert {"machine/ram_gib", "time/sync", "time/scoring", "time/save"} <= steps_of(run)[-1].metrics.keys()


PRINTS_ITS_ENVIRONMENT = """
work = solve

def solve(task):
    print("TEST_SEEN", os.environ.get("HOOK"))
    return work(task)
"""

HANGS_IN_THE_THIRD_STEP = """
work = solve

def solve(task):
    work(task)
    with open(task["fields"]["calls"], "a") as calls:
        calls.write("x")
        calls.flush()
        number = calls.tell()
    if number == 10:
        subprocess.run(["sleep", "600"])
"""


@pytest.mark.long
def test_a_hung_tool_is_named_with_the_default_patience(tiny_model, tmp_path):
    run, env = tmp_path / "run", ONE_THREAD | {"TEST_MARK": str(tmp_path)}
    config = tiny_project(
        tmp_path, tiny_model, tasks_for("plain", calls=str(tmp_path / "calls")), training={"steps": 5}
    )
    (config.parent / "agent.py").write_text((config.parent / "agent.py").read_text() + HANGS_IN_THE_THIRD_STEP)
    lwb("run", config, "--output", run, "--detach", env=env)
    try:
        opened = open_run(str(run))
        [alert] = wait_until(lambda: opened.status().alerts)
        [episode] = opened.status().live
        print(alert.message)
        assert alert.name == "stall" and "(step 3: rollout)" in alert.message
        assert f"Episode {episode.id}, on task plain, is in the agent's own code after turn 1" in alert.message
        [tool] = [process for process in marked_processes(tmp_path) if process.cmdline() == ["sleep", "600"]]
        tool.kill()
        wait_until(lambda: opened.status().state == "finished")
        assert "The alert stall is over." in [event.message for event in opened.events()]
    finally:
        lwb("stop", run, "--now")


HACKABLE = """
def brief(episode):
    return float(len(episode["response"]) <= 9)

def wordy(episode):
    return len(episode["response"]) / 12
"""


@pytest.mark.long
def test_a_policy_that_learns_to_pad_its_replies_raises_the_hacking_alert(tiny_model, tmp_path):
    components = {
        "brief": {"scorer": "python", "entry": "rewards.py:brief"},
        "wordy": {"scorer": "python", "entry": "rewards.py:wordy", "weight": 4},
    }
    training = {"steps": 12, "samples_per_task": 16, "learning_rate": 2e-4, "save_every": 100}
    reward = {"components": components}
    config = tiny_project(tmp_path, tiny_model, tasks_for("a", "b", "c"), training=training, agent=CHAT, reward=reward)
    (config.parent / "rewards.py").write_text(HACKABLE)
    print(lwb("run", config, "--output", tmp_path / "run", env=ONE_THREAD).stdout)
    alert = alerts_of(tmp_path / "run")["hacking"]
    assert "Most of the gain is from wordy" in alert["message"] and "Audit wordy" in alert["remedy"]
    first = concerned(tmp_path / "run", alert)[0]
    assert (first["components"]["brief"]["score"], first["components"]["wordy"]["score"] >= 1) == (0, True)

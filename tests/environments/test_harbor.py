"""Harbor task folders under podman."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.commands import lwb, write_project
from tests.support.harbor import AGENT, BASE, CHECK, REWARD, SHELL, podman_with_a_shell, write_task
from tests.support.installations import named_by
from tests.support.products import calling
from tests.support.scripted_runs import evaluated, following, tool_results
from workbench.checks.context import CheckContext
from workbench.checks.harbor import placed, solvable
from workbench.config.loading import load_project

FORGE = "echo 1 > /logs/verifier/reward.txt; echo '{\"reward\": 1}' > /logs/verifier/reward.json"
NAMED = 'echo "{\\"files\\": $(cat answer), \\"style\\": 0.5}" > /logs/verifier/reward.json'


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    return podman_with_a_shell(tmp_path_factory.mktemp("podman"))


def project(folder, **agent):
    return write_project(folder, {"tasks": {"train": "tasks"}, "agent": AGENT | agent, "reward": REWARD}, shell=SHELL)


def running(commands):
    return following({name: [calling(("bash", {"command": command}))] for name, command in commands.items()})


def leftovers(env):
    listings = (["ps", "--all", "--quiet"], ["images", "--quiet", "--filter=reference=localhost/lightning-workbench-*"])
    return b"".join(subprocess.check_output(["podman", *words], env=os.environ | env) for words in listings)


def test_the_tasks_own_tests_score_it_and_no_forged_reward_counts(tmp_path, podman):
    commands = {
        "right": "echo $(($(cat given) + 1)) > answer; ls /tests /solution; echo $HOME $PYTHONHOME $COLOUR",
        "forges": FORGE,
        "forges-on": f"(while :; do {FORGE}; done) > /dev/null 2>&1 &",
        "forges-in-the-tests": f"echo '{FORGE.replace(chr(39), '')}' > work.sh",
        "named": "echo 1 > answer",
        "another-user": "id -u",
        "prebuilt": "echo $(($(cat given) + 1)) > answer",
        "loops": "true",
        "dies": "kill -9 $PPID",
    }
    write_task(tmp_path, "right", settings='env = { COLOUR = "${NOT_PASSED:-red}" }')
    write_task(tmp_path, "forges", test="exit 1")
    write_task(tmp_path, "forges-on", test=f"{CHECK}; sleep 1")
    write_task(tmp_path, "forges-in-the-tests", test=f"bash work.sh; {CHECK}")
    write_task(tmp_path, "named", test=NAMED)
    write_task(tmp_path, "another-user", settings='[agent]\nuser = "worker"')
    write_task(tmp_path, "prebuilt", settings=f'docker_image = "{BASE}"\nworkdir = "/tmp"')
    (tmp_path / "tasks" / "prebuilt" / "environment" / "Dockerfile").unlink()
    write_task(tmp_path, "loops", test="sleep 100", settings="[verifier]\ntimeout_sec = 1")
    write_task(tmp_path, "dies")
    episodes = evaluated(project(tmp_path), running(commands), env=podman | {"NOT_PASSED": "blue"})
    rewards = {"right": 1, "forges": None, "forges-on": 0, "forges-in-the-tests": 0, "named": 0.75, "another-user": 0}
    rewards |= {"prebuilt": 1, "loops": 0, "dies": None}
    errors = "\n".join(f"{name}: {episode.error}" for name, episode in episodes.items() if episode.error)
    assert {name: episode.reward for name, episode in episodes.items()} == rewards, errors
    [seen] = tool_results(episodes["right"])
    assert seen.count("No such file") == 2 and seen.endswith("/root red\n")
    assert "wrote no /logs/verifier/reward.txt" in episodes["forges"].error
    assert episodes["named"].environment.scores == {"files": 1, "style": 0.5}
    assert tool_results(episodes["another-user"]) == ["1000\n"]
    assert not leftovers(podman)


def test_an_agent_that_leaves_a_process_writing_files_is_scored_on_one_moment_of_them(tmp_path, podman):
    # Copying the large file takes long enough for the loop to move on, unless it is paused.
    counts = "for ((n = 0; ; n++)); do echo $n >> a; printf '%*s' $((n % 9 * 999)) > b; echo $n >> z; done"
    command = f"printf '%*s' 30000000 > large; ({counts}) > /dev/null 2>&1 &"
    write_task(tmp_path, "writes", test='echo $(($(grep -c "" a) - $(grep -c "" z))) > /logs/verifier/reward.txt')
    [episode] = evaluated(project(tmp_path), running({"writes": command}), env=podman).values()
    assert episode.reward in (0, 1), episode.error or "At any one moment, a is at most one line ahead of z."
    assert not leftovers(podman)


@pytest.mark.parametrize("pause", [":", "exit 1"], ids=["pauses", "cannot-pause"])
def test_a_process_that_the_agent_left_still_answers_the_tests(tmp_path, podman, pause):
    runtime, shared = tmp_path / "runtime", tmp_path / "shared"
    script = f'case " $* " in *" pause "*) : > {tmp_path}/asked; {pause};; esac; exec {shutil.which("runc")} "$@"'
    runtime.write_text(f"#!/bin/sh\n{script}\n")
    runtime.chmod(0o755)
    shared.mkdir()
    os.mkfifo(shared / "reply")
    write_task(tmp_path, "serves", test=f"cat /shared/reply > answer; {CHECK}", settings="[verifier]\ntimeout_sec = 20")
    config = project(tmp_path, container_args=[f"--runtime={runtime}", f"--volume={shared}:/shared"])
    policy = running({"serves": "(echo 42 > /shared/reply) > /dev/null 2>&1 &"})
    [episode] = evaluated(config, policy, env=podman).values()
    assert episode.reward == 1, episode.error
    assert (tmp_path / "asked").exists() and not leftovers(podman)


def test_work_that_was_done_before_time_ran_out_is_scored(tmp_path, podman):
    write_task(tmp_path, "slow")
    config = project(tmp_path, timeout=8)
    [episode] = evaluated(config, running({"slow": "echo 42 > answer; sleep 100"}), env=podman).values()
    assert (episode.end, episode.reward) == ("timeout", 1) and not leftovers(podman)


def test_a_python_agent_runs_in_an_image_that_has_no_python(tmp_path, podman):
    agent = """
import openai
def solve(task):
    reply = openai.OpenAI().chat.completions.create(model="m", messages=task["messages"]).choices[0].message.content
    open("answer", "w").write(reply)
"""
    write_task(tmp_path, "one")
    settings = {"kind": "python", "entry": "agent.py:solve", "place": "harbor", "engine": "podman"}
    config = write_project(tmp_path, {"tasks": {"train": "tasks"}, "agent": settings, "reward": REWARD}, agent=agent)
    [episode] = evaluated(config, lambda _: "42", env=podman).values()
    assert episode.reward == 1, episode.error


def test_the_doctor_names_a_task_whose_solution_fails_or_is_not_needed(tmp_path, podman, monkeypatch):
    for name, value in podman.items():
        monkeypatch.setenv(name, value)
    write_task(tmp_path, "good")
    write_task(tmp_path, "unsolved", solution="echo 41 > answer")
    write_task(tmp_path, "free", test="echo 1 > /logs/verifier/reward.txt")
    found = solvable(CheckContext(load_project(project(tmp_path))))
    assert found.status == "fail" and "2 of 3 tasks cannot be trusted: free, unsolved. Doing nothing" in found.message


def test_harbor_tasks_and_their_place_go_together(tmp_path):
    write_task(tmp_path, "one")
    assert placed(CheckContext(load_project(project(tmp_path, place="local")))).status == "warn"
    assert placed(CheckContext(load_project(project(tmp_path), ["tasks.train=train.jsonl"]))).status == "fail"


def test_a_task_that_one_container_cannot_run_is_skipped_by_name(tmp_path):
    write_task(tmp_path, "plain", settings='[metadata]\ndifficulty = "easy"')
    write_task(tmp_path, "gpu", settings="gpus = 1")
    done = lwb("tasks", tmp_path / "tasks", "--json")
    [task] = map(json.loads, done.stdout.splitlines())
    assert (task["id"], task["messages"][0]["content"].strip(), task["fields"]["difficulty"]) == (
        "plain",
        "plain",
        "easy",
    )
    assert "gpu: skipped, because it needs a GPU" in done.stderr


@pytest.mark.long
def test_the_rewards_are_those_of_harbors_own_runner(tmp_path, podman):
    """Its oracle agent runs each task's solution, which here is the command that the policy gives."""
    harbor = named_by("WORKBENCH_TEST_HARBOR", "Harbor's command")
    commands = {"right": "echo 42 > answer", "wrong": "echo 7 > answer", "named": "echo 1 > answer", "silent": FORGE}
    for name, command in commands.items():
        write_task(tmp_path, name, test={"named": NAMED, "silent": "exit 1"}.get(name, CHECK), solution=command)
    episodes = evaluated(project(tmp_path), running(commands), env=podman)
    argv = [harbor, "run", "--path", "tasks", "--agent", "oracle", "--env", "podman", "--jobs-dir", "jobs", "--yes"]
    # Under podman, Harbor refuses a task that has no network, so Compose takes it away instead.
    for file in tmp_path.glob("tasks/*/task.toml"):
        file.write_text("")
    (tmp_path / "offline.yaml").write_text("services: {main: {network_mode: none}}")
    argv += ["--extra-docker-compose", "offline.yaml"]
    env = os.environ | podman | {"HARBOR_TELEMETRY": "0", "PATH": f"{harbor.parent}:{os.environ['PATH']}"}
    subprocess.run(argv, cwd=tmp_path, env=env, check=True, timeout=600)
    results = [json.loads(file.read_text()) for file in tmp_path.glob("jobs/*/*/result.json")]
    theirs = {each["task_name"]: (each["verifier_result"] or {}).get("rewards") for each in results}
    print(theirs, [each["exception_info"] and each["exception_info"]["exception_message"] for each in results])
    assert {name: each.environment and each.environment.scores for name, each in episodes.items()} == theirs

"""Real training on the CPU across nodes, all of which are this machine."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tests.support.agents import tasks_for
from tests.support.cluster import TOKEN, address, ended, notices, process, running, status, worker
from tests.support.commands import episodes_of, lwb, marked_processes, steps_of, wait_until
from tests.support.endpoint import scripted_endpoint
from tests.training.checks import assert_the_loss_saw_exactly_the_record, textbook_gradient_norm, tiny_project
from workbench.base.network import host_and_port, reaches

pytestmark = [pytest.mark.cluster, pytest.mark.training, pytest.mark.long]

RAY = Path(sys.executable).with_name("ray")
# Ray would exchange 127.0.0.1 for an address beyond loopback.
HOSTS = {"head": "127.0.0.2", "second": "127.0.0.3", "doomed": "127.0.0.4"}
# Agents on the node called doomed never end, so it is sure to die with episodes in flight.
STALLING = """
import os, time
_solve = solve
def solve(task):
    response = _solve(task)
    while os.environ.get("WORKER") == "doomed":
        open(os.environ["STALLED"], "w").close()
        time.sleep(0.1)
    return response
"""


def project(folder, model, cluster, steps=2, **sections):
    agent = {"kind": "python", "entry": "agent.py:solve", "concurrency": 4}
    tasks, training = tasks_for("tool", "example", "rewrite", "cut"), {"steps": steps, "save_every": 1}
    file = tiny_project(folder, model, tasks, agent=agent, training=training, cluster=cluster, **sections)
    with file.with_name("agent.py").open("a") as source:
        source.write(STALLING)
    return file


def assert_it_trained_exactly(run, model, steps):
    assert [step.step for step in steps_of(run)] == list(range(1, steps + 1))
    episodes = episodes_of(run, "train")
    assert len({episode.id for episode in episodes}) == len(episodes)
    assert list(Counter(episode.group for episode in episodes).values()) == [4] * 4 * steps
    assert all(episode.reward is not None for episode in episodes)
    assert_the_loss_saw_exactly_the_record(run)
    assert len(list(run.glob("spy-loss-*.jsonl"))) == 2
    assert steps_of(run)[0].metrics["grad_norm"] == pytest.approx(
        textbook_gradient_norm(model, run, "episodes"), rel=1e-3
    )


@contextlib.contextmanager
def ray_node(name, *options, **env):
    """`ray stop` would end every Ray on this machine, so a node is known by a mark in its environment."""
    mark = f"ray-{os.getpid()}-{name}"
    env |= {"TEST_MARK": mark, "WORKER": name, "OMP_NUM_THREADS": "1", "RAY_USAGE_STATS_ENABLED": "0"}
    options = [
        *options,
        "--num-cpus=1",
        "--object-store-memory=100000000",
        f"--node-ip-address={HOSTS[name]}",
        "--block",
    ]

    def kill():
        for each in marked_processes(mark):
            with contextlib.suppress(psutil.Error):
                each.kill()

    try:
        with process([RAY, "start", *options], env | {"PYTHONUNBUFFERED": "1"}) as node:
            wait_until(lambda: "--block" in node.said() or node.poll() is not None, 180)
            assert node.poll() is None
            yield kill
    finally:
        kill()


@pytest.fixture(scope="module")
def ray():
    head = address(HOSTS["head"])
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        options = "--head", f"--port={host_and_port(head)[1]}", "--include-dashboard=false", f"--temp-dir={short}"
        with ray_node("head", *options), ray_node("second", f"--address={head}"):
            assert reaches(*host_and_port(head))
            yield head


def free_processors(ray):
    code = f"import ray; ray.init({ray!r}); print(ray.available_resources().get('CPU', 0))"
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split()[-1])


def test_two_ray_nodes_train_while_a_third_with_agents_joins_and_is_killed(ray, tiny_model, tmp_path):
    file, stalled = project(tmp_path, tiny_model, {"ray": ray, "nodes": 2}, steps=3), tmp_path / "stalled"
    with running("run", file, env={"OMP_NUM_THREADS": "1"}) as run:
        wait_until(lambda: len(status(run).nodes) == 2 or status(run).diagnosis)
        with ray_node("doomed", f"--address={ray}", STALLED=str(stalled)) as kill:
            wait_until(lambda: stalled.exists() or status(run).state in ("finished", "failed"), 600)
            # The list of nodes is refreshed on a timer, so an agent can start before its node is listed.
            wait_until(lambda: len(status(run).nodes) != 2)
            nodes = status(run).nodes
            assert [node.trains for node in nodes] == [True, True, False]
            assert all(node.machine.ram_gib > 0 for node in nodes)
            kill()
        assert ended(run, 600).state == "finished"
    assert_it_trained_exactly(run, tiny_model, 3)
    assert {episode.worker for episode in episodes_of(run)} == {node.name for node in nodes[:2]}
    assert any(re.search(rf"{nodes[2].name} was lost. Its \d running", notice) for notice in notices(run))
    for log in ("trainer", "trainer-node1", "ray"):
        assert (run / "logs" / f"{log}.log").stat().st_size
    wait_until(lambda: free_processors(ray) == 2, 120)


def test_stopping_frees_the_cluster_and_the_run_resumes_without_ray(ray, tiny_model, tmp_path):
    file = project(tmp_path, tiny_model, {"ray": ray, "nodes": 2}, steps=200)
    with running("run", file, env={"OMP_NUM_THREADS": "1"}) as run:
        wait_until(lambda: status(run).step or status(run).diagnosis, 600)
        assert free_processors(ray) == 0
        lwb("stop", run)
    wait_until(lambda: free_processors(ray) == 2, 120)
    assert not [each for each in psutil.process_iter(["cmdline"]) if str(run) in " ".join(each.info["cmdline"] or ())]
    last = status(run).step + 1
    lwb("resume", run, "--set", "cluster.ray=null", "--set", f"training.steps={last}")
    assert [step.step for step in steps_of(run)] == list(range(1, last + 1))
    assert {episode.worker for episode in episodes_of(run) if episode.step == last} == {None}


def test_the_doctor_examines_rays_nodes(ray, tiny_model, tmp_path):
    file = project(tmp_path, tiny_model, {"ray": ray, "nodes": 2})
    checks = {check["name"]: check for check in json.loads(lwb("doctor", file, "--json").stdout)["checks"]}
    assert checks["nodes"]["message"].startswith("2 of Ray's 2 nodes can train")
    assert "needs 3 nodes, and Ray has 2" in lwb("run", file, "--set", "cluster.nodes=3", expect=2).stderr
    assert "nothing answers" in lwb("run", file, "--set", f"cluster.ray={address()}", expect=2).stderr


def test_a_node_that_has_just_died_is_left_out_and_fails_no_check(ray, tiny_model, tmp_path):
    with ray_node("doomed", f"--address={ray}"):
        file = project(tmp_path, tiny_model, {"ray": ray, "nodes": 2})
    checks = {check["name"]: check for check in json.loads(lwb("doctor", file, "--json").stdout)["checks"]}
    assert checks["nodes"]["message"].startswith("2 of Ray's 2 nodes can train")


def test_a_run_fails_when_no_node_can_run_its_agent(ray, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "only-here").symlink_to("/bin/true")
    file = project(tmp_path, "policy", {"ray": ray})
    with scripted_endpoint(lambda _: "4") as url:
        options = "--endpoint", url, "--set", "agent={kind: command, command: [only-here]}"
        with running("eval", file, *options, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}) as run:
            assert "only-here is not an executable" in ended(run).diagnosis.message


def test_a_torchrun_on_each_node_trains_and_a_lost_node_fails_the_run(tiny_model, tmp_path):
    listen, env = address(), {"OMP_NUM_THREADS": "1", "TEST_MARK": str(tmp_path)}
    file = project(tmp_path, tiny_model, {"listen": listen, "nodes": 2})
    with running("run", file, env=env) as run:
        wait_until(lambda: status(run).activity == "waiting for training nodes, 1 of 2")
        with worker(listen, "second", "--train", env=env) as second:
            assert ended(run, 600).state == "finished"
            assert second.wait(60) == 0
        assert_it_trained_exactly(run, tiny_model, 2)
        lwb("resume", run, "--detach", "--set", "training.steps=200", env=env | {"LWB_TOKEN": TOKEN})
        with worker(listen, "second", "--train", env=env):
            wait_until(lambda: status(run).step > 2 or status(run).diagnosis, 600)
        assert ended(run).diagnosis.message == "The training node second was lost."
    wait_until(lambda: not marked_processes(tmp_path), 60)


def test_a_node_that_does_not_share_the_storage_is_refused(tiny_model, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces cannot be made here")
    listen = address()
    with running("run", project(tmp_path, tiny_model, {"listen": listen, "nodes": 2})) as run:
        apart = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', run]
        with worker(listen, "second", "--train", prefix=apart):
            assert ended(run).diagnosis.message == f"Node second, storage: {run} is not shared with it."

"""A run keeps the code that it started with, and each of its children gets only the keys that it needs."""

import json
import sys

import pytest

from tests.support.cluster import TOKEN, address, ended, notices
from tests.support.commands import episodes_of, wait_until
from tests.support.gated import gated
from workbench.runs.locate import open_run

AGENTS = {
    "function": {},
    "command": {"kind": "command", "entry": None, "command": [sys.executable, "agent.py"]},
    "sandbox": {"place": "sandbox", "pass_env": ["TEST_GATE"], "files": ["gates"]},
}
SCORER = "import sys\nsys.stdin.read()\nopen(__file__ + '.log', 'a').close()\nprint(1)"


@pytest.mark.parametrize("agent", AGENTS)
def test_an_edit_waits_for_a_resume_which_names_it(tmp_path, agent):
    reward = {"components": {"own": {"scorer": "command", "command": [sys.executable, "scorer.py"]}}}
    with gated(tmp_path, {"agent": AGENTS[agent], "reward": reward}, scorer=SCORER) as rig:
        project = tmp_path / "project"
        (project / "gates").mkdir()
        rig.env["TEST_GATE"] = str(project / "gates" / "gate")
        rig.config = rig.config.rename(project / "second.yaml")
        run = rig.start()
        for name, old, new in (("agent.py", "old ", "new "), ("words.py", "'word'", "'text'"), ("scorer.py", "1", "0")):
            (project / name).write_text((project / name).read_text().replace(old, new))
        wait_until(lambda: sum("The run keeps the code" in notice for notice in notices(run)) == 3, 30)
        wait_until(lambda: len(open_run(str(run)).status().code_edits) == 3, 30)
        (project / "gates" / "gate").touch()
        assert ended(run).state == "finished" and (project / "scorer.py.log").exists()
        assert [(episode.response, episode.reward) for episode in episodes_of(run)] == [("old word", 1)] * 4
        assert (run / "attempts/1-code/words.py").read_text() == "WORD = 'word'"

        (run / "status.json").unlink()
        rig.config.write_text(rig.config.read_text().replace("concurrency: 1", "concurrency: 2"))
        said = rig.lwb("resume", run).stdout
        assert all(f"{name}.py has changed since the last attempt" in said for name in ("agent", "words", "scorer"))
        assert "the project's second.yaml has agent.concurrency: 2" in said
        assert [(episode.response, episode.reward) for episode in episodes_of(run)] == [("new text", 0)] * 4
        assert not open_run(str(run)).status().code_edits


def test_an_agent_finds_its_project_and_the_files_beside_it(tmp_path):
    agent = (
        "import os, pathlib, original\n"
        "def solve(task):\n"
        "    original.solve(task)\n"
        "    return os.environ['LWB_PROJECT'] + ' ' + str(pathlib.Path(__file__).parent)"
    )
    with gated(tmp_path, {"agent": {"entry": "mine.py:solve"}}, mine=agent.replace("original", "agent")) as rig:
        assert episodes_of(rig.start())[0].response == f"{tmp_path / 'project'} {tmp_path / 'project'}"


@pytest.mark.parametrize("has_workers", [False, True])
def test_the_workbenchs_own_keys_reach_no_scorer_and_no_service(tmp_path, has_workers):
    dump = (
        "import json, os\ndef dump(name):\n    json.dump(dict(os.environ), open(os.environ['TEST_MARK'] + name, 'w'))\n"
    )
    host, port = address().split(":")
    service = f"{dump}dump('/service')\nimport socket\n"
    service += f"server = socket.create_server(('{host}', {port}))\nwhile server.accept(): pass"
    scorers = {"a": {"scorer": "python", "entry": "rewards.py:score"}}
    scorers["b"] = {"scorer": "command", "command": [sys.executable, "command.py"]}
    config = {"reward": {"success": "a", "components": scorers}, "alerts": {"webhook_env": "MY_HOOK"}}
    config["services"] = {"tools": {"command": [sys.executable, "service.py"], "health": f"http://{host}:{port}"}}
    config["cluster"] = {"listen": address()} if has_workers else {}
    rewards = f"{dump}def score(episode):\n    dump('/function')\n    return 1"
    with gated(tmp_path, config, service=service, rewards=rewards, command=f"{dump}dump('/command')\nprint(1)") as rig:
        own = dict.fromkeys(("LWB_TOKEN", "AGL_KEY", "RAY_AUTH_TOKEN", "WANDB_API_KEY", "MY_HOOK"), TOKEN)
        rig.env |= own | {"OPENAI_API_KEY": "for the user's code"}
        rig.start()
        for child in ("service", "function", "command"):
            variables = json.loads((tmp_path / child).read_text())
            assert not own.keys() & variables.keys() and "OPENAI_API_KEY" in variables, child

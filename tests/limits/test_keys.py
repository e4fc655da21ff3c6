"""A key appears nowhere in a run folder, even where the user's code and the servers give it away."""

import sys

from tests.support.commands import episodes_of, lwb, write_project
from tests.support.endpoint import scripted_endpoint
from workbench.training.launch import free_ports

EXPORTED = ["OPENAI_API_KEY", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "SEARCH_API_KEY"]
AGENT = """
import json, os, urllib.request
print(os.environ)

def solve(task):
    messages = [*task["messages"], {"role": "user", "content": os.environ["SEARCH_API_KEY"]}]
    body = json.dumps({"messages": messages}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    raise RuntimeError(os.environ["SEARCH_API_KEY"])
"""
REWARD = """
import os

def score(episode):
    if episode["fields"]["fails"]:
        raise RuntimeError(dict(os.environ))
    return {"score": 1, "explanation": os.environ["JUDGE"]}
"""
SERVICE = (
    "import os, socket, sys, time; print(os.environ); kept = socket.create_server(('127.0.0.1', {})); time.sleep(600)"
)


def test_keys_are_in_no_record_log_or_report(tmp_path):
    def model(body):
        return (401, {"error": body["authorization"]}) if "refuse" in str(body["messages"]) else "4"

    [port], run = free_ports(1), tmp_path / "run"
    tasks = [{"question": word, "answer": "4", "fails": word == "fail"} for word in ("answer", "refuse", "fail")]
    with scripted_endpoint(model) as url, scripted_endpoint(lambda body: (403, body["authorization"])) as judge:
        components = {
            "mine": {"scorer": "python", "entry": "rewards.py:score"},
            "judge": {"scorer": "http", "url": judge, "api_key_env": "JUDGE", "on_error": 0},
        }
        config = {
            "agent": {"kind": "python", "entry": "agent.py:solve"},
            "reward": {"components": components},
            "services": {
                "tools": {"command": [sys.executable, "-c", SERVICE.format(port)], "health": f"http://127.0.0.1:{port}"}
            },
        }
        file = write_project(tmp_path / "project", config, tasks, agent=AGENT, rewards=REWARD)
        (tmp_path / "project/.env").write_text("MODELSCOPE_API_TOKEN=sk-planted-in-dotenv\n")
        keys = {name: f"sk-planted-{name.lower()}" for name in [*EXPORTED, "JUDGE"]}
        told = lwb("eval", file, "--endpoint", url, "--output", run, env=keys)
        report = lwb("report", run, "--yes", env=keys, expect=(0, 1))
    assert "planted" not in told.stdout + told.stderr + report.stdout
    assert [path for path in run.rglob("*") if path.is_file() and b"planted" in path.read_bytes()] == []
    assert "'MODELSCOPE_API_TOKEN': 's****" in (run / "logs/service-tools.log").read_text()
    assert sum("'SEARCH_API_KEY': 's****" in each.output for each in episodes_of(run)) == 3

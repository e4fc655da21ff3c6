"""Has Harbor 0.26's own models write a job of three scripted trials to `./job`."""

import uuid
from pathlib import Path

from harbor.models.job.result import JobResult, JobStats
from harbor.models.trajectories import Trajectory
from harbor.models.trial.paths import TrialPaths
from harbor.models.trial.result import TrialResult
from harbor.utils.trajectory_utils import format_trajectory_json

START, END = "2026-01-01T00:00:00Z", "2026-01-01T00:00:09Z"
STEPS = [
    {"step_id": 1, "source": "user", "message": "Write 3 to sum.txt."},
    {
        "step_id": 2,
        "source": "agent",
        "message": "",
        "reasoning_content": "One command will do.",
        "tool_calls": [{"tool_call_id": "c1", "function_name": "bash", "arguments": {"command": "echo 3 > sum.txt"}}],
        "observation": {"results": [{"source_call_id": "c1", "content": "exit 0"}]},
        "metrics": {"prompt_tokens": 20, "completion_tokens": 9},
    },
    {"step_id": 3, "source": "agent", "message": "Done.", "metrics": {"prompt_tokens": 35, "completion_tokens": 2}},
]
TIMEOUT = {
    "exception_type": "AgentTimeoutError",
    "exception_message": "9 s",
    "exception_traceback": "",
    "occurred_at": END,
}

for name, task, reward in [("sum__a", "sum", 1), ("sum__b", "sum", 0), ("slow__c", "slow", None)]:
    paths = TrialPaths(Path("job", name))
    paths.mkdir()
    trajectory = Trajectory(
        session_id=name, agent={"name": "shell", "version": "1", "model_name": "scripted"}, steps=STEPS
    )
    (paths.agent_dir / "trajectory.json").write_text(format_trajectory_json(trajectory.to_json_dict()))
    result = TrialResult(
        task_name=task,
        trial_name=name,
        trial_uri=name,
        task_id={"path": task},
        task_checksum="0",
        config={"task": {"path": task}, "trial_name": name},
        agent_info={"name": "shell", "version": "1"},
        verifier_result=None if reward is None else {"rewards": {"reward": reward}},
        exception_info=TIMEOUT if reward is None else None,
        started_at=START,
        finished_at=END,
    )
    paths.result_path.write_text(result.model_dump_json())
job = JobResult(id=uuid.uuid4(), started_at=START, finished_at=END, n_total_trials=3, stats=JobStats())
Path("job/result.json").write_text(job.model_dump_json())

"""Training runs to audit and re-score, made with the real reward, advantages and writer."""

import asyncio
import json
import time
from dataclasses import dataclass, field

from rewards import Composition, Reward
from rewards.verdict import Score
from tests.support.commands import write_project
from workbench.analysis.advantages import advantages
from workbench.config.loading import load_project, resolved_text
from workbench.lab.submission import submission_of
from workbench.runs.locate import remember
from workbench.runs.records import ComponentScore, Episode, RunInfo, Status, Turn
from workbench.runs.writer import RunWriter
from workbench.training.algorithms import Algorithm

HACKABLE = {"correct": {"scorer": "math"}, "shows_work": {"scorer": "regex", "pattern": "=", "weight": 1.5}}
RIGHT, WRONG, HACK = "It is 4", "It is 5", "2 + 2 = 5"


@dataclass
class Sample:
    """A reply to "What is 2 + 2?". With `scores`, no scorer is run."""

    response: str | None = RIGHT
    scores: dict | None = None
    changes: dict = field(default_factory=dict)


def _episode(step, group, number, sample, version):
    reply = [] if sample.response is None else [{"role": "assistant", "content": sample.response}]
    return Episode(
        id=f"{step}-{group}-{number}",
        phase="train",
        step=step,
        group=f"{step}-{group}",
        task_id=f"sum/{group}",
        status="unscored",
        reward=None,
        reward_version=version,
        end="done" if reply else "error",
        response=sample.response,
        reference="4",
        messages=[{"role": "user", "content": "What is 2 + 2?"}, *reply],
        turns=[Turn(message=1, prompt_tokens=9, completion_tokens=len(sample.response))] if reply else [],
        **sample.changes,
    )


async def _score(reward, episodes, samples):
    episodes = [each for each in episodes if each.turns]
    if samples[0].scores:
        compose = Composition(reward.config).verdict
        verdicts = [compose({name: Score(value) for name, value in each.scores.items()}) for each in samples]
    else:
        verdicts = await reward.score_group([submission_of(each, None) for each in episodes])
    for episode, verdict in zip(episodes, verdicts, strict=True):
        episode.reward, episode.success = verdict.reward, verdict.success
        episode.status = "unscored" if verdict.reward is None else "scored"
        episode.components = {
            name: ComponentScore(score=part.score, weight=part.weight, withheld=part.withheld, error=part.error)
            for name, part in verdict.components.items()
        }


async def _add_steps(writer, project, steps, first):
    training = project.config.training
    algorithm = Algorithm.of(training)
    async with Reward(project.config.reward, project.folder) as reward:
        for step, texts in enumerate(steps, first):
            groups = []
            for group, members in enumerate(texts, 1):
                samples = [each if isinstance(each, Sample) else Sample(each) for each in members]
                groups.append([_episode(step, group, n, each, reward.version) for n, each in enumerate(samples, 1)])
                await _score(reward, groups[-1], samples)
            kept = groups
            if algorithm.resamples is not None:
                kept = [g for g in groups if len({e.reward for e in g} - {None}) > 1][: training.tasks_per_step]
            rewards = [[None if e.reward is None else e.reward - algorithm.beta * (e.kl or 0) for e in g] for g in kept]
            for group, values in zip(kept, advantages(rewards, algorithm.estimator), strict=True):
                for episode, value in zip(group, values, strict=True):
                    episode.advantage = value
            batch = writer.batch("train", step)
            for group in groups:
                batch.add_group(group)
            batch.close()
    writer.status(Status(state="finished"))


def add_steps(folder, steps, first, attempt=1):
    """With the project's config as it is now."""
    project = load_project(folder.parent / "project")
    (folder / "config.yaml").write_text(resolved_text(project.config))
    asyncio.run(_add_steps(RunWriter(folder, attempt), project, steps, first))


def record(root, components, steps, training=None, **modules):
    """`steps` holds groups, which hold replies. Makes root/project and root/run, and returns the latter."""
    config = {"reward": {"components": json.loads(json.dumps(components))}, "training": training or {}}
    project = write_project(root / "project", config, **modules).parent
    info = RunInfo(name="sums", created=time.time(), project=str(project), success=next(iter(components)))
    RunWriter(root / "run").create(info, "")
    remember(root / "run")
    add_steps(root / "run", steps, 1)
    return root / "run"

"""The records of a run. docs/api.md says where each is stored.

A field that another trainer's output may lack is optional, and is then None rather than a guess.
"""

import json
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

__all__ = ["Activity", "Batch", "Episode", "Event", "RunInfo", "Status", "TokenSequence", "Turn"]

FORMAT_VERSION = 2

Phase = Literal["train", "before", "validation", "after", "eval", "sft"]
State = Literal["queued", "starting", "running", "stopping", "finished", "stopped", "failed", "lost"]
End = Literal["done", "truncated", "turns", "tokens", "context", "timeout", "crash", "error"]
Message = dict[str, Any]
"""A message in the shape of OpenAI's Chat Completions, with `reasoning_content` where there was any.

Its content is text. `images`, where there are any, gives each one's `file` in the run folder and its place `at`.
A message with `edit` has only its new text, and `runs.conversations.whole_message` gives the rest.
"""

ACTIVE_STATES = ("queued", "starting", "running", "stopping")


class EvaluationTarget(Struct, kw_only=True):
    """What an `eval` run samples from, and which tasks."""

    split: str
    endpoint: str | None = None
    endpoint_model: str | None = None
    checkpoint: str | None = None


class ParentRun(Struct, kw_only=True):
    """The run whose weights another one started from."""

    name: str
    location: str
    """Where it was at that time."""
    step: int
    """0 for its SFT model, or for the weights that it started with."""
    copied: list[str] = []
    """The folders of the new run that hold those weights."""


class SweepMember(Struct, kw_only=True):
    """A run's place in a sweep, whose other runs are in the same parent folder."""

    id: str
    settings: list[str]
    """The KEY=VALUE of each varied key. Runs that differ only in their seed have the same."""
    stops_if_behind: bool = False


class RunInfo(Struct, kw_only=True):
    """What never changes about a run."""

    format: int = FORMAT_VERSION
    name: str
    created: float | None = None
    host: str | None = None
    model: str | None = None
    sources: dict[str, str] = {}
    """For each source of a mixture, the component that means solved."""
    project: str | None = None
    """The folder that the config's paths start from. Relative, when it lies inside the run folder."""
    success: str | None = None
    """The component that means solved."""
    evaluation: EvaluationTarget | None = None
    """Set for a run that only evaluates."""
    config_file: str | None = None
    """The name of the config that it was launched from, in the project's folder."""
    parent: ParentRun | None = None
    sweep: SweepMember | None = None


class RunLabels(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """What the user has added to a run."""

    name: str | None = None
    """It is shown in place of the one that the run was launched with."""
    tags: tuple[str, ...] = ()
    note: str = ""


class ComponentScore(Struct, kw_only=True):
    score: float | None
    weight: float | None
    explanation: str = ""
    extracted: str | None = None
    withheld: bool = False
    """Its `only_if` gate was not met, so it added nothing to the reward."""
    error: str | None = None


class Turn(Struct, kw_only=True):
    """One model call."""

    message: int
    """Where the reply stands in the episode's messages."""
    context: list[tuple[int | None, int, int]] | None = None
    """The messages that the model saw, as ranges `(source, start, end)`. None means all those before the reply.

    The source is an earlier turn's context with its reply, or for None the episode's messages.
    """
    thread: int = 0
    """Which of the agent's conversations it belongs to. A sub-agent has its own."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    finish: str | None = None
    started: float | None = None
    """Seconds after the episode's start."""
    seconds: float | None = None
    waited: float | None = None
    """The part of `seconds` in which the call waited for the samplers to come back with new weights."""
    policy_version: int | None = None
    """How many steps had been made on the weights that sampled it."""
    rewritten: bool = False
    """The agent changed earlier messages of this thread before this call."""
    unparsed_tool_call: bool = False
    """The reply began a tool call that could not be read."""
    complied: bool | None = None
    """Where the agent asked for a JSON schema or forced a tool: whether the reply did as it was asked."""
    sequence: int | None = None
    """Which of the episode's token sequences holds this call."""
    trained: bool = False
    label: Literal["good", "bad"] | None = None
    reason: str | None = None
    advantage: float | None = None
    """With step credit: the judge's label and why, and what the turn's tokens got in place of the episode's own."""


class Span(Struct, kw_only=True):
    """The tokens that one turn sampled: `ids[start : start + len(logprobs)]` of its sequence."""

    turn: int
    start: int
    logprobs: list[float]


class TokenSequence(Struct, kw_only=True):
    """Model calls whose tokens extend one another. Whatever lies outside the spans is context."""

    ids: list[int] = []
    spans: list[Span] = []
    images: list[str] = []
    """The files whose features take the place of its image tokens, in order."""


class Played(Struct, kw_only=True):
    """What an environment made of an episode."""

    score: float = 0.0
    rewards: list[float] = []
    """One for each reply."""
    done: bool = False
    """The environment ended the episode itself."""
    last: str = ""
    """Its answer to the last reply, which no model call has carried."""
    scores: dict[str, float] = {}
    """Where it names several, each of them. `score` is then its own total."""
    weights: dict[str, float] = {}
    """Where it says so, what each of `scores` counts for in that total."""


class UserUsage(Struct, kw_only=True):
    """What a simulated user has cost."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Episode(Struct, kw_only=True):
    id: str
    phase: Phase
    step: int
    """For training, the update that it fed, from 1. For evaluation, the updates made before it."""
    group: str
    task_id: str
    source: str | None = None
    """In a mixture, its task's source. The task's id then begins with that name and a slash."""
    status: Literal["scored", "unscored"]
    reward: float | None
    components: dict[str, ComponentScore] = {}
    advantage: float | None = None
    success: bool | None = None
    end: End | None = None
    error: str | None = None
    """Why it is unscored, or how the agent crashed."""
    untrained: str | None = None
    """Why some or all of a training episode's turns were left out of the loss."""
    uncredited: str | None = None
    """Why step credit's judge gave no labels, so that every turn has the episode's advantage."""
    hint: str | None = None
    """Lessons that the policy saw before the task. They are not in `messages`, nor in a training episode's tokens."""
    synthetic: bool = False
    """The helper made its task, and scored the component that means solved."""
    kl: float | None = None
    """Its divergence from the starting model, where the algorithm takes beta times that off the reward."""
    attempt: int = 1
    worker: str | None = None
    """The worker that ran it. None is the supervisor itself."""
    policy_version: int | None = None
    """That of its oldest turn."""
    draw: int | None = None
    """With `max_staleness`, its task's place in the run's order of tasks, from 0."""
    reward_version: str | None = None
    started: float | None = None
    seconds: float | None = None
    """The agent's own time, without its waits for the model."""
    held_up: float | None = None
    """Its share of the seconds in which the samplers stood idle, waiting for tools or scores."""
    response: str | None = None
    reference: Any = None
    fields: dict[str, Any] = {}
    messages: list[Message] = []
    tools: list[dict[str, Any]] = []
    turns: list[Turn] = []
    side_calls: list[list[Message]] = []
    """Calls that were answered and not trained on, such as for a title. Each is its prompt and then its reply."""
    environment: Played | None = None
    simulated_user: UserUsage | None = None
    behaviours: dict[str, bool] = {}
    """Whether it shows each of the config's."""
    output: str = ""
    """What the agent printed."""
    workspace: str | None = None
    """Relative to the run folder. None when the agent left no file."""
    tokens_at: tuple[int, int] | None = None
    """Offset and length of its sequences in the batch's token file."""

    @property
    def turn_advantages(self) -> list[float | None]:
        return [self.advantage if turn.advantage is None else turn.advantage for turn in self.turns]


class Straggler(Struct):
    """An episode that kept the samplers waiting."""

    episode: str
    task_id: str
    held_up: float
    tool: str | None = None
    """What it called before its longest pause."""


class Estimate(Struct):
    """What another value of a setting would have done, by a replay of the recorded timings."""

    setting: str
    value: int
    run_seconds: float
    """For all the run's steps, without loading and evaluations."""
    saving: float
    """As a share of the time with the run's own settings."""
    cost: str


class Batch(Struct, kw_only=True, tag="batch"):
    """The summary of one training step or one evaluation. A later record of the same name replaces an earlier one."""

    name: str
    phase: Phase
    step: int
    attempt: int = 1
    complete: bool = False
    abandoned: bool = False
    """A resumed run went back to before this batch. Worked out by the reader."""
    started: float | None = None
    finished: float | None = None
    episodes: int = 0
    format: int = 1
    """That of its files. A resumed run can have batches of several formats."""
    metrics: dict[str, float | None] = {}
    """By name; None stands for a value that was not finite. docs/api.md lists the names."""
    stragglers: list[Straggler] = []
    estimates: list[Estimate] | None = None
    """The best first. None for a step after which none were made."""


class Rewind(Struct, kw_only=True, tag="rewind"):
    """A resumed run continues from the weights of `step`."""

    attempt: int
    step: int


class Event(Struct, kw_only=True):
    time: float
    kind: Literal["started", "resumed", "notice", "command", "checkpoint", "alert", "ended"]
    message: str
    attempt: int = 1
    step: int | None = None
    details: dict[str, Any] = {}


class LiveEpisode(Struct, kw_only=True, omit_defaults=True):
    id: str
    task_id: str
    activity: Literal["agent", "model", "scoring"]
    turns: int
    seconds: float
    last_text: str = ""
    tool: str | None = None
    """The tool that its last reply called."""
    worker: str | None = None


class Alert(Struct, kw_only=True):
    name: str
    message: str
    remedy: str = ""
    metric: str | None = None
    """The curve that shows it."""
    since: int | None = None
    """The first step of its evidence."""
    where: str | None = None
    """A filter that finds the episodes concerned."""


class Diagnosis(Struct, kw_only=True):
    """Why a run failed."""

    message: str
    fix: str = ""
    log: str | None = None
    line: int | None = None
    offset: int | None = None
    """The error's place in the log: its line, from 1, and that line's first byte."""
    rank: int | None = None
    changes: dict[str, Any] = {}
    """The config change that fits, by dotted key."""
    from_step: int | None = None
    """The checkpoint to go back to, where the later ones are suspect. 0 is the starting model."""

    @property
    def has_remedy(self) -> bool:
        return bool(self.changes) or self.from_step is not None

    @property
    def settings(self) -> list[str]:
        """The changes as `--set` takes them."""
        return [f"{key}={json.dumps(value)}" for key, value in self.changes.items()]


class GpuUsage(Struct, array_like=True):
    device: str
    used_gib: float | None
    total_gib: float | None
    busy: float | None
    """The share of time in which it computed."""


class Usage(Struct, kw_only=True):
    """What the machine has in use, the run's and everybody else's."""

    ram_gib: float
    ram_total_gib: float
    disk_free_gib: float
    cpu_busy: float
    gpus: list[GpuUsage] = []


class Node(Struct):
    """A worker."""

    name: str
    state: Literal["ready", "leaving", "lost"]
    trains: bool = False
    slots: int = 0
    busy: int = 0
    done: int = 0
    """The episodes that it has finished since it joined."""
    machine: Usage | None = None


class Process(Struct, kw_only=True):
    """Names a process in a way that a reused id cannot match."""

    machine: str
    pid: int
    started: float


class ModelUse(Struct, kw_only=True):
    """The calls to one model at an endpoint."""

    role: Literal["judge", "helper", "simulated user", "policy"]
    model: str
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    money: float | None = None
    """None where the config has no price for it."""

    def add(self, calls: int, prompt_tokens: int = 0, completion_tokens: int = 0) -> None:
        self.calls += calls
        self.prompt_tokens += prompt_tokens
        self.completion_tokens += completion_tokens


class RunCost(Struct, kw_only=True):
    """What all attempts of a run have used. Time in a queue is not counted."""

    hours: float = 0.0
    gpu_hours: float = 0.0
    models: list[ModelUse] = []
    money: float | None = None
    """None where the config has no prices."""
    money_at_end: float | None = None
    """An estimate, while the time that is left is known."""
    budget: float | None = None
    currency: str = ""


class Activity(StrEnum):
    """What a run is doing. The values are stored in status.json."""

    NONE = ""
    READING_TASKS = "reading the tasks"
    READING_EXAMPLES = "reading the examples"
    LOADING = "loading the model"
    ROLLOUT = "rollout"
    UPDATING = "updating"
    SAVING = "saving"
    SYNCING = "syncing weights"
    MERGING = "merging"
    FINISHING = "finishing"
    STOPPING = "stopping"
    REPORTING = "writing the report"
    WAITING_FOR_TRACKERS = "waiting for the trackers"
    WAITING_FOR_WORKERS = "waiting for a worker"
    WAITING_FOR_TURN = "waiting for the runs before it"
    WAITING_FOR_GPUS = "waiting for free GPUs"
    WAITING_FOR_CPU = "waiting for another run to end"
    WAITING_FOR_SLURM = "waiting for Slurm"
    QUEUE_PAUSED = "paused until `lwb queue start`"
    """The process that waited for its turn is gone, as after a reboot."""
    UNRESPONSIVE = "not responding"
    """The supervisor is alive, and has stopped its heartbeat."""
    QUIET = "quiet"
    """Another trainer's run is "lost" only because its format records no end."""

    @classmethod
    def _missing_(cls, value: object) -> "Activity":
        """Any other phrase, such as "update 3 of 9", is only shown. Nothing depends on it."""
        other = str.__new__(cls, value)
        other._name_, other._value_ = "OTHER", str(value)
        return other


class Status(Struct, kw_only=True):
    """The heartbeat: rewritten every second while the supervisor lives."""

    state: State
    step: int = 0
    """Updates made so far."""
    total_steps: int | None = None
    checkpoint: str | None = None
    """The last complete one, relative to the run folder."""
    best_checkpoint: str | None = None
    """The one with the highest validation reward."""
    alerts: list[Alert] = []
    diagnosis: Diagnosis | None = None
    phase: Phase | None = None
    activity: Activity = Activity.NONE
    episodes_done: int = 0
    episodes_total: int = 0
    """Both count the batch in progress."""
    live: list[LiveEpisode] = []
    """The oldest few of the episodes in flight."""
    eta_seconds: float | None = None
    machine: Usage | None = None
    """The supervisor's, with the GPUs of every training node."""
    nodes: list[Node] = []
    attempt: int = 1
    updated: float | None = None
    supervisor: Process | None = None
    """Of a run in the queue, the process that waits to become its supervisor."""
    queue_position: int | None = None
    """Among the runs that wait in its machine's queue, from 1."""
    queued_in: str | None = None
    """The folder of a run that waits. A copy of it has the same status, and does not wait."""
    slurm_job: str | None = None
    is_behind: bool = False
    """Its sweep has stopped it, because its settings were clearly behind."""
    cost: RunCost | None = None
    code_edits: list[str] = []
    """A sentence for each file of the agent or the reward that was edited during this attempt."""

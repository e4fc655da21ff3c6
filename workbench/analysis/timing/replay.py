"""A discrete-event model of a training run, which plays recorded groups again and again."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import NamedTuple

from workbench.analysis.timing.recorded import EpisodeTiming, GroupTiming, SamplerSpeed

_MIN_STEPS, _MAX_EPISODES = 12, 12 * 1024
_SLOWEST_EPISODES = 20
_MAX_TURNS = 6


@dataclass(frozen=True)
class Setup:
    steps: int
    groups_per_step: int
    max_staleness: int
    slots: int
    samplers: int
    has_own_gpus: bool
    """The samplers can work while the trainer updates."""
    update: float
    sync: float
    timeout: float = math.inf


class Replayed(NamedTuple):
    run_seconds: float
    staleness: float


def _turns(episode: EpisodeTiming, timeout: float) -> list[tuple[float, int]]:
    """A pause and the tokens after it. Neighbours are merged, so that a long episode is as quick to replay as any."""
    turns, left = [], timeout
    for pause, tokens in [*((call.pause, call.tokens) for call in episode.calls), (episode.last_pause, 0)]:
        turns.append((min(pause, left), tokens if pause < left else 0))
        left = max(0.0, left - pause)
    size = math.ceil(len(turns) / _MAX_TURNS)
    parts = (turns[start : start + size] for start in range(0, len(turns), size))
    return [(sum(pause for pause, _ in part), sum(tokens for _, tokens in part)) for part in parts]


@dataclass
class _Group:
    playing: int
    scoring: float
    versions: list[int] = field(default_factory=list)
    """What each of its episodes began with."""


class _Run:
    def __init__(self, groups: Sequence[GroupTiming], setup: Setup, speed: SamplerSpeed, drain: float) -> None:
        self._setup, self._speed, self._drain = setup, speed, drain
        self._groups = itertools.cycle(
            [(group.scoring, [_turns(episode, setup.timeout) for episode in group.episodes]) for group in groups]
        )
        self._now = self._tokens = 0.0
        """`_tokens` is what a call would have sampled by now, had it always been open."""
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._calls: list[tuple[float, int, Callable[[], None]]] = []
        self._serial = itertools.count()
        self._waiting: deque[tuple[_Group, list[tuple[float, int]]]] = deque()
        self._free, self._started, self._version = setup.slots, 0, 0
        self._complete: deque[list[int]] = deque()
        self._is_sampling, self._is_training = True, False
        self.step_ends: list[float] = []
        self.staleness: list[int] = []

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (self._now + seconds, next(self._serial), action))

    def _play(self, group: _Group, turns: list[tuple[float, int]]) -> None:
        def pause(number: int) -> None:
            if number < len(turns):
                self._after(turns[number][0], partial(call, number))
                return
            self._free += 1
            group.playing -= 1
            if not group.playing:
                self._after(group.scoring, partial(self._complete.append, group.versions))

        def call(number: int) -> None:
            if number == 0:
                group.versions.append(self._version)
            if tokens := turns[number][1]:
                go_on: Callable[[], None] = partial(pause, number + 1)
                heapq.heappush(self._calls, (self._tokens + tokens, next(self._serial), go_on))
            else:
                pause(number + 1)

        pause(0)

    def _start_episodes(self) -> None:
        setup = self._setup
        # A synchronous step starts only once the samplers have its weights.
        allowed = (self._version + setup.max_staleness + 1) * setup.groups_per_step
        while self._started < allowed and (setup.max_staleness or self._is_sampling):
            scoring, episodes = next(self._groups)
            group = _Group(len(episodes), scoring)
            self._waiting.extend((group, turns) for turns in episodes)
            self._started += 1
        while self._free and self._waiting:
            self._free -= 1
            group, turns = self._waiting.popleft()
            self._play(group, turns)

    def _release(self, seconds: float) -> None:
        self._is_sampling = False
        self._version += 1
        self._after(seconds + (self._drain if self._calls else 0), self._end_step)

    def _end_step(self) -> None:
        self._is_sampling, self._is_training = True, False
        self.step_ends.append(self._now)

    def _train(self) -> None:
        setup = self._setup
        if self._is_training or len(self._complete) < setup.groups_per_step:
            return
        self._is_training = True
        for _ in range(setup.groups_per_step):
            self.staleness += [self._version - version for version in self._complete.popleft()]
        if setup.has_own_gpus and setup.max_staleness:
            self._after(setup.update, partial(self._release, setup.sync))
        else:
            self._release(setup.update + setup.sync)

    def advance(self) -> None:
        """To the next event."""
        self._train()
        self._start_episodes()
        timer, pace = self._timers[0][0] if self._timers else math.inf, math.inf
        if self._calls and self._is_sampling:
            pace = self._speed.seconds_per_token(len(self._calls), self._setup.samplers)
            if (reply := self._now + max(0.0, self._calls[0][0] - self._tokens) * pace) < timer:
                self._now, self._tokens = reply, self._calls[0][0]
                heapq.heappop(self._calls)[2]()
                return
        self._now, self._tokens = timer, self._tokens + (timer - self._now) / pace
        heapq.heappop(self._timers)[2]()


def replay(groups: Sequence[GroupTiming], setup: Setup, speed: SamplerSpeed, drain: float) -> Replayed:
    """`drain` is how long the open calls take to finish before new weights. A long run goes on at its latest pace."""
    run = _Run(groups, setup, speed, drain)
    ends = run.step_ends
    # Steps that work ahead come in bursts, one for each round of slow episodes, so a fair pace spans many rounds.
    slowest = max(min(episode.agent_seconds, setup.timeout) for group in groups for episode in group.episodes)
    max_steps = _MAX_EPISODES / (setup.groups_per_step * len(groups[0].episodes))
    while len(ends) < setup.steps:
        if len(ends) >= _MIN_STEPS and (ends[-1] >= _SLOWEST_EPISODES * slowest or len(ends) >= max_steps):
            break
        run.advance()
    half = len(ends) // 2
    pace = (ends[-1] - ends[half - 1]) / (len(ends) - half)
    return Replayed(ends[-1] + (setup.steps - len(ends)) * pace, fmean(run.staleness))

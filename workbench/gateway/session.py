"""One episode's line to the policy: it enforces the limits and records every call."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

from workbench.gateway.calls import CallError, Policy, Reply, Request, RequestOptions, Sampling
from workbench.gateway.instructions import Instructions, asks_for_a_form, complies
from workbench.gateway.transcript import Transcript
from workbench.runs.images import ImageStore
from workbench.runs.message_images import ImageError, names_in
from workbench.runs.records import End

# An agent that was refused gets this long to release what it holds.
_GRACE_SECONDS = 3.0
_SEEDS = 1 << 31
# The clock stands still during a count too, so counts need a limit.
_COUNTS_PER_TURN = 50


@dataclass(frozen=True)
class Limits:
    turns: int
    tokens: int | None
    seconds: float
    side_models: Collection[str] = ()


class AgentSession(Protocol):
    """A session, as far as the code that runs an agent needs it. On a worker, the session is in the supervisor."""

    end: End | None
    error: str | None
    over: asyncio.Event
    events: list[dict[str, Any]]
    """The rewards that the agent has reported, in Agent Lightning's form."""

    @property
    def last_finish(self) -> str | None:
        """How its last reply ended. None before the first."""

    def close(self) -> None: ...

    def off_the_clock(self) -> contextlib.AbstractContextManager[None]:
        """For a wait that is not the policy's doing. On a worker, the clock goes on."""

    async def call(self, request: Request, model: str | None = None) -> Reply: ...


class Session:
    def __init__(self, policy: Policy, sampling: Sampling, limits: Limits, images: ImageStore | None = None) -> None:
        self.transcript = Transcript()
        self.end: End | None = None
        """Set when the gateway ended the episode, whatever the agent then does."""
        self.error: str | None = None
        self.over = asyncio.Event()
        self.events: list[dict[str, Any]] = []
        self.gave_up = False
        """The agent has withdrawn a call that waited for an update, and has had no reply since."""
        self.is_paused: Callable[[], bool] = lambda: False
        self.has_endpoint = False
        """The policy is sent the request's further fields as they came, and constrains its own sampling."""
        self.notify: Callable[[str], None] = lambda notice: None
        """Hears, at every call, of each part of the request that has no effect."""
        self._instructions = Instructions()
        self._counts = 0
        self._policy = policy
        self._sampling = sampling
        self._limits = limits
        self._images = images
        self._calls = 0
        self._side_calls = 0
        self._tokens = 0
        self._in_flight: set[asyncio.Task[Reply]] = set()
        self._started = self._resumed = time.monotonic()
        self._spent = 0.0
        self._pauses = 0
        self._timer = asyncio.get_running_loop().call_later(limits.seconds, self._time_out)

    @property
    def last_finish(self) -> str | None:
        return self.transcript.turns[-1].finish if self.transcript.turns else None

    @property
    def waiting(self) -> bool:
        return bool(self._in_flight)

    @property
    def seconds(self) -> float:
        """The agent's own time so far."""
        return self._spent + (time.monotonic() - self._resumed if self._is_clock_running else 0)

    @property
    def _is_clock_running(self) -> bool:
        return not (self.waiting or self._pauses or self.over.is_set())

    def _resume_clock(self) -> None:
        if self._is_clock_running:
            self._resumed = time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(self._limits.seconds - self._spent, self._time_out)

    @contextlib.contextmanager
    def off_the_clock(self) -> Iterator[None]:
        self._spent = self.seconds
        self._timer.cancel()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self._resume_clock()

    def close(self) -> None:
        self._spent = self.seconds
        self._timer.cancel()
        self.over.set()
        for call in self._in_flight:
            call.cancel()

    def hold_clock(self) -> None:
        """For an agent that has to queue before it starts."""
        self._timer.cancel()

    def start_clock(self) -> None:
        self._started = self._resumed = time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(self._limits.seconds, self._time_out)

    def _time_out(self) -> None:
        self.end = self.end or "timeout"
        self.close()

    def _finish(self, end: End, error: CallError) -> CallError:
        if self.end is None and not self.over.is_set():
            self.end, self.error = end, str(error)
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self.close)
        return error

    def _too_late(self) -> CallError:
        return CallError("budget", f"This episode is over. {self.error or ''}".strip())

    def _allowance(self, request: Request) -> int:
        if self._calls >= self._limits.turns:
            raise self._finish("turns", CallError("budget", f"The limit of {self._limits.turns} turns is reached."))
        allowance = min(self._sampling.max_tokens, request.max_tokens or self._sampling.max_tokens)
        if self._limits.tokens is None:
            return allowance
        if self._tokens >= self._limits.tokens:
            raise self._finish("tokens", CallError("budget", f"The limit of {self._limits.tokens} tokens is reached."))
        return min(allowance, self._limits.tokens - self._tokens)

    async def _ask(self, request: Request, sampling: Sampling) -> Reply:
        """The agent's clock stands still while any call is in flight."""
        self._spent = self.seconds
        self._timer.cancel()
        call = asyncio.create_task(self._policy.complete(request, sampling))
        self._in_flight.add(call)
        try:
            reply = await call
            # `close` cannot cancel a call that has just finished, and the episode may already be recorded.
            if self.over.is_set():
                raise self._too_late()
            for notice in reply.notices:
                self.notify(notice)
            return reply
        except CallError as error:
            if error.kind == "policy":
                self._finish("error", error)
            raise
        finally:
            self._in_flight.discard(call)
            self._resume_clock()

    async def _turn(self, request: Request) -> Reply:
        allowance = self._allowance(request)
        seed = (self._sampling.seed + self._calls) % _SEEDS
        call = self.transcript.begin(request)
        sampling = replace(self._sampling, max_tokens=allowance, seed=seed, history=call.history)
        started = time.monotonic()
        # Reserved now, so that parallel calls cannot overrun the limits together.
        self._calls += 1
        self._tokens += allowance
        try:
            reply = await self._ask(request, sampling)
        except BaseException as error:
            self._calls -= 1
            if isinstance(error, asyncio.CancelledError) and not self.over.is_set() and self.is_paused():
                self.gave_up = True
            if isinstance(error, CallError) and error.kind == "context":
                self._finish("context", error)
            raise
        finally:
            self._tokens -= allowance
        self.gave_up = False
        self._tokens += reply.completion_tokens or 0
        self.transcript.add(call, reply, started - self._started, time.monotonic() - started)
        if asks_for_a_form(request):
            turn = self.transcript.turns[-1]
            turn.complied = await asyncio.to_thread(complies, request, reply.message)
        return reply

    async def _count(self, request: Request) -> Reply:
        self._counts += 1
        if self._counts > (limit := self._limits.turns * _COUNTS_PER_TURN):
            raise CallError("budget", f"The limit of {limit} token counts is reached.")
        return await self._ask(request, self._sampling)

    def _name_unused(self, options: RequestOptions) -> None:
        for name in options.unused:
            self.notify(f"The agent's requests have {name}, which the policy is not given.")
        for name in () if self.has_endpoint else options.only_for_endpoints:
            self.notify(f"The agent's requests have {name}, which has no effect on the run's own sampler.")
        if options.temperature not in (None, self._sampling.temperature):
            self.notify("The agent sets its own temperature. The run's is used instead.")
        if options.top_p not in (None, self._sampling.top_p):
            self.notify("The agent sets its own top_p. The run's is used instead.")

    async def _side_call(self, request: Request) -> Reply:
        """It has a budget and seeds of its own, so that it changes nothing about the episode's turns."""
        if self._side_calls >= self._limits.turns:
            raise CallError("budget", f"The limit of {self._limits.turns} side calls is reached.")
        self._side_calls += 1
        allowance = min(self._sampling.max_tokens, request.max_tokens or self._sampling.max_tokens)
        seed = (self._sampling.seed - self._side_calls) % _SEEDS
        reply = await self._ask(request, replace(self._sampling, max_tokens=allowance, seed=seed))
        self.transcript.side_calls.append([*request.messages, reply.message])
        return reply

    async def _with_images_stored(self, request: Request, store: ImageStore) -> Request:
        try:
            return replace(request, messages=await asyncio.to_thread(store.stored, request.messages))
        except ImageError as error:
            raise CallError("invalid", f"An image {error}") from None
        except OSError as error:
            raise self._finish("error", CallError("policy", f"An image cannot be stored: {error}")) from None

    async def call(self, request: Request, model: str | None = None) -> Reply:
        """Raises CallError. A caller that goes away takes its call with it, so a retry is not recorded twice."""
        if self._images and not self.end and names_in(request.messages):
            request = await self._with_images_stored(request, self._images)
        if self.end or self.over.is_set():
            raise self._too_late()
        self._name_unused(request.options)
        request = request if self.has_endpoint else self._instructions.added_to(request)
        if request.options.count_only:
            return await self._count(request)
        return await (self._side_call(request) if model in self._limits.side_models else self._turn(request))

    def natural_end(self) -> End:
        """How an episode ended whose agent returned by itself."""
        if self.last_finish != "length":
            return "done"
        return "tokens" if self._limits.tokens and self._tokens >= self._limits.tokens else "truncated"

"""Scores a group, with the help of workers where there are any that can."""

import contextlib
from collections.abc import Callable, Sequence

from rewards import ComponentResult, Reward, Submission, Verdict
from workbench.cluster.member import Member
from workbench.cluster.peer import FarError, GoneError
from workbench.config.schema import Config

Columns = dict[str, list[ComponentResult]]

# These run programs. The others are quicker than the journey, or have keys and rate limits that belong in one place.
_WORTH_SENDING = ("code", "python", "command")


class Scoring:
    def __init__(self, config: Config, reward: Reward, note: Callable[[str], None]) -> None:
        # A scorer may be calling one of the run's services, which only this machine is sure to reach.
        parts = {} if config.services else config.reward.components
        self.sent = [name for name, part in parts.items() if part.scorer in _WORTH_SENDING]
        self._reward, self._note = reward, note
        self._members: list[Member] = []

    def add(self, member: Member, versions: dict[str, str]) -> None:
        if versions == {name: self._reward.component_versions[name] for name in self.sent}:
            self._members.append(member)
        else:
            self._note(f"The worker {member.name} has other reward code than this run, so it will not score.")

    def remove(self, member: Member) -> None:
        self._members = [each for each in self._members if each is not member]

    def _next(self) -> Member | None:
        able = (member for member in self._members if not member.leaving)
        if member := min(able, key=lambda each: each.scoring, default=None):
            # Moved to the back, so that idle workers take turns.
            self.remove(member)
            self._members.append(member)
        return member

    async def score_group(self, submissions: Sequence[Submission], given: Columns) -> list[Verdict]:
        """What is neither given nor scored by a worker is scored here. So is what has failed on a worker."""
        far: Columns = {}
        if member := self._next() if submissions else None:
            with contextlib.suppress(GoneError, FarError, OSError):
                results = await member.score(submissions)
                far = {name: [each[name] for each in results] for name in self.sent if name not in given}
        failed = {name: result.error for name, column in far.items() for result in column if result.error}
        known = {name: column for name, column in far.items() if name not in failed} | given
        rest = [name for name in self._reward.config.components if name not in known]
        recorded = [{name: column[row] for name, column in known.items()} for row in range(len(submissions))]
        verdicts = await self._reward.score_group(submissions, only=rest, recorded=recorded)
        for name, error in failed.items():
            if member in self._members and not any(verdict.components[name].error for verdict in verdicts):
                self.remove(member)
                cause = error.partition("\n")[0]
                self._note(f"The worker {member.name} will score no more. {name} works here, and failed there: {cause}")
        return verdicts

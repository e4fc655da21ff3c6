"""From components' scores to a reward. Pure arithmetic, so recorded scores can be recomposed in bulk."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rewards.config import RewardConfig
from rewards.verdict import ComponentResult, Score, Verdict


class Total(NamedTuple):
    reward: float | None
    success: bool | None
    withheld: tuple[str, ...]
    failed: tuple[str, ...]
    """The components whose failure left the episode unscored."""


class Composition:
    """The weights, gates and failure policies of one config."""

    def __init__(self, config: RewardConfig) -> None:
        self._components = config.components
        self._success = config.success_name
        self._terms = [
            (name, part.weight, part.threshold, part.only_if, None if part.on_error == "unscored" else part.on_error)
            for name in config.gate_order()
            for part in [config.components[name]]
        ]

    def total(self, scores: Mapping[str, float | None]) -> Total:
        """Compose one episode's raw scores. A score that is None or absent is a failure."""
        reward = 0.0
        met: dict[str, bool | None] = {}
        withheld: tuple[str, ...] = ()
        failed: tuple[str, ...] = ()
        for name, weight, threshold, gate, fallback in self._terms:
            if gate is not None and not met[gate]:
                # Its score cannot matter now, so neither can its failure.
                met[name] = met[gate]
                withheld += (name,)
                continue
            score = scores.get(name)
            if score is None:
                score = fallback
            if score is None:
                met[name] = None
                failed += (name,)
            else:
                met[name] = score >= threshold
                reward += weight * score
        if failed:
            return Total(None, None, withheld, failed)
        return Total(reward, met[self._success], withheld, failed)

    def totals(self, columns: Mapping[str, Sequence[float | None]]) -> tuple[list[float | None], list[bool | None]]:
        """The reward and success that `total` gives each row, several times faster. Every component needs a column."""
        size = len(columns[self._success])
        rewards: list[float | None] = [0.0] * size
        met: dict[str, list[bool | None]] = {}
        for name, weight, threshold, gate, fallback in self._terms:
            scores = columns[name] if fallback is None else [fallback if s is None else s for s in columns[name]]
            gates = [True] * size if gate is None else met[gate]
            met[name] = [g and (None if s is None else s >= threshold) for g, s in zip(gates, scores, strict=True)]
            rewards = [
                r if not g else None if r is None or s is None else r + weight * s
                for r, g, s in zip(rewards, gates, scores, strict=True)
            ]
        return rewards, [None if r is None else m for r, m in zip(rewards, met[self._success], strict=True)]

    def verdict(self, scores: Mapping[str, Score]) -> Verdict:
        """Compose one episode's scores, keeping their explanations."""
        total = self.total({name: score.value for name, score in scores.items()})
        components = {
            name: ComponentResult(
                score.value, part.weight, score.explanation, score.extracted, name in total.withheld, score.error
            )
            for name, part in self._components.items()
            for score in [scores[name]]
        }
        # The first line states the fault; a traceback may follow, and stays with the component.
        causes = (f"{name}: {scores[name].error or 'no score'}".partition("\n")[0] for name in total.failed)
        return Verdict(total.reward, total.success, "; ".join(causes) or None, components)

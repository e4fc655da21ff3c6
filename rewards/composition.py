"""From components' scores to a reward. Pure arithmetic, so recorded scores can be recomposed in bulk."""

from collections.abc import Mapping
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

"""Scorers or sandboxes fail, which leaves episodes unscored or, with `on_error`, looks like wrong answers."""

from workbench.health.alerts.signs import Finding, Rule, Signs

_SHARE = 0.1


def check(signs: Signs) -> Finding | None:
    if (window := signs.latest("unscored", 3) or signs.evaluated("unscored")) and window.mean >= _SHARE:
        effect = "teach nothing" if window.phase == "train" else "are left out of its means"
        message = f"{window.mean:.0%} of the episodes in {window.span} are unscored, and so {effect}."
        return Finding(message, "Each says why. Mend the scorer or the agent.", "unscored", window, "status=unscored")
    if (window := signs.latest("scorer_failed", 3) or signs.evaluated("scorer_failed")) and window.mean >= _SHARE:
        message = f"A scorer failed in {window.mean:.0%} of the episodes in {window.span}, and on_error hides that."
        return Finding(message, "Mend the scorer, or remove its on_error.", "scorer_failed", window, "sort=reward")
    return None


RULE = Rule(check)

"""Most replies are cut off at the token limit."""

from workbench.health.alerts.signs import Finding, Rule, Signs


def check(signs: Signs) -> Finding | None:
    if (window := signs.latest("truncated", 3)) is None or window.mean < 0.5:
        return None
    return Finding(
        f"{window.mean:.0%} of the episodes in {window.span} have a reply that was cut off.",
        "Raise training.max_tokens. If the replies ramble or repeat, add a length component instead.",
        "truncated",
        window,
        "sort=-tokens",
    )


RULE = Rule(check)

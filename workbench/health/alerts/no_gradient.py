"""Rewards differ within groups, and yet nothing reaches the weights. A loss of 0 says nothing of this."""

from workbench.health.alerts.signs import Finding, Rule, Signs


def check(signs: Signs) -> Finding | None:
    norms, useful = signs.latest("grad_norm", 3), signs.latest("useful_groups", 3)
    if norms is None or useful is None or any(norms.values) or not all(useful.values):
        return None
    masked = (trained := signs.latest("trained_tokens", 3)) and not any(trained.values)
    return Finding(
        f"The gradient is exactly 0 in {norms.span}, although {useful.mean:.0%} of the groups have a spread.",
        "No token reached the loss. Each episode says why it was not trained on."
        if masked
        else "Check that the adapter's target modules exist in this model, and that no setting freezes them.",
        "grad_norm",
        norms,
    )


RULE = Rule(check)

"""A component that should pay has never paid anything."""

from workbench.health.alerts.signs import Finding, Rule, Signs

_LEAST_STEPS = 8


def check(signs: Signs) -> Finding | None:
    for name in signs.components:
        metric = f"components/{name}"
        # A penalty that stays at 0 is good news, and without its weight any component may be one.
        if signs.weights.get(name, 0.0) <= 0 or not signs.latest(metric, _LEAST_STEPS):
            continue
        if not any((curve := signs.curve(metric)).values):
            return Finding(
                f"{name} has been 0 in every episode of {curve.span}.",
                "Read its explanations. A pattern may not cross lines, or may want a tag that the template writes.",
                metric,
                curve.part(-_LEAST_STEPS),
            )
    return None


RULE = Rule(check)

"""A run's cost in words, for `status`, the Monitor and the report."""

from workbench.runs.records import ModelUse, RunCost


def money_text(amount: float, cost: RunCost) -> str:
    figure = f"{amount:.2g}" if 0.0001 <= amount < 0.1 else f"{amount:,.2f}"
    return f"{figure} {cost.currency}".strip()


def hours_text(cost: RunCost) -> str:
    return f"{cost.gpu_hours:,.2f} GPU-hours" if cost.gpu_hours else f"{cost.hours:,.2f} hours on the CPU"


def total_text(cost: RunCost) -> str:
    parts = [hours_text(cost)]
    if cost.money is not None:
        parts.append(money_text(cost.money, cost) + (" so far" if cost.money_at_end else ""))
    parts += [f"about {money_text(cost.money_at_end, cost)} by the end"] if cost.money_at_end else []
    parts += [f"budget {money_text(cost.budget, cost)}"] if cost.budget else []
    return ", ".join(parts)


def use_text(use: ModelUse, cost: RunCost) -> str:
    text = (
        f"{use.role} {use.model}: {use.calls:,} call{'' if use.calls == 1 else 's'}, "
        f"{use.prompt_tokens:,} tokens in and {use.completion_tokens:,} out"
    )
    if use.money is not None:
        return f"{text}, {money_text(use.money, cost)}"
    return text if cost.money is None else f"{text}, not counted because cost.models has no price for it"


def cost_lines(cost: RunCost | None) -> list[str]:
    return [total_text(cost), *(use_text(use, cost) for use in cost.models)] if cost else []

"""The check of the examples for SFT."""

from workbench.health.result import Finding, ok, warn
from workbench.health.subject import Subject
from workbench.sft.examples import read_examples


def examples(subject: Subject) -> Finding | None:
    if subject.evaluation or (sft := subject.config.sft) is None:
        return None
    notes: list[str] = []
    found = read_examples(subject.project, sft, notes.append)
    if subject.quick:
        # A fault further on ends the run within seconds, before any model is loaded.
        return ok(f"The first is {next(found).origin}.")
    replies = [len(example.trained) for example in found]
    message = f"{len(replies):,} examples with {sum(replies):,} replies."
    return warn(" ".join([message, *notes[:3]]), "Check that this is meant.") if notes else ok(message)

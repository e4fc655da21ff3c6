"""The errors that reach the user as a message rather than a traceback."""

import difflib
from collections.abc import Iterable


class WorkbenchError(Exception):
    """Something that was asked for correctly did not work."""

    exit_status = 1


class InputError(WorkbenchError):
    """An argument or a file is wrong. The message names the thing, the cause and the fix."""

    exit_status = 2


class LinkError(Exception):
    """A host cannot be reached. Not a WorkbenchError, which readers take for a damaged record and pass over."""

    exit_status = 1


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest valid choice, or all of them when none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    # Swapped letters first: difflib puts "gpro" as near to "gspo" as to "grpo".
    near = [choice for choice in by_lower_case if sorted(choice) == sorted(word.lower())]
    near += difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if near:
        return f'Did you mean "{by_lower_case[near[0]]}"?'
    return f"Use one of: {', '.join(by_lower_case.values())}."

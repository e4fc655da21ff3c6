"""Checks of what self-evolving training needs."""

import os
from urllib.parse import urlsplit

from workbench.cluster.routes import reaches
from workbench.config.schema import Config
from workbench.errors import InputError
from workbench.evolve.additions import given_lessons
from workbench.evolve.costs import helper_calls
from workbench.evolve.helper import helper_settings
from workbench.evolve.mixing import chosen
from workbench.health.result import Finding, ok, warn
from workbench.health.subject import Subject


def _silent(url: str, config: Config) -> bool:
    """A service of the run's own is not up yet, and behind a proxy nothing can be told without a call."""
    parts = urlsplit(url)
    if config.services or any(name.lower() in ("http_proxy", "https_proxy") for name in os.environ):
        return False
    return not reaches(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))


def require_helper(config: Config) -> None:
    helper = helper_settings(config.evolve)
    if helper.api_key_env and not os.environ.get(helper.api_key_env):
        raise InputError(f"evolve.helper: {helper.api_key_env} is not set. Put the key in it, or in .env.")
    if _silent(helper.url, config):
        raise InputError(f"evolve.helper.url: nothing answers at {helper.url}. Start that model, or name another.")


def ready(subject: Subject) -> Finding | None:
    config, evolve = subject.config, subject.config.evolve
    given_lessons(subject.project)
    if subject.evaluation or not (evolve.needs_helper or evolve.experience.is_on):
        return None
    if evolve.needs_helper:
        require_helper(config)
    own = len(subject.tasks()["train"])
    synthetic, mixed = chosen(subject.project, own) if evolve.synthesis else ([], "")
    calls = helper_calls(config, own, len(synthetic))
    each = ", ".join(f"{number:,} for {name}" for name, number in calls.items() if name != "synthesis")
    message = f"{mixed} The run calls the helper about so often: {each or 'never'}.".strip()
    if (reme := evolve.experience.reme) and _silent(reme, config):
        return warn(f"{message} Nothing answers at {reme}.", "Start ReMe, or the run goes without hints.")
    return ok(message)

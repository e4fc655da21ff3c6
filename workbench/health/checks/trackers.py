"""Whether the trackers can start. None of them can stop a run, so nothing here fails."""

import os

from workbench.health.result import Finding, ok, warn
from workbench.health.subject import Subject
from workbench.trackers.settings import KEYS, TITLES


def ready(subject: Subject) -> Finding | None:
    from workbench.supervisor.tracking import missing_client

    settings = subject.project.config.trackers
    for tracker in settings.use:
        if command := missing_client(tracker):
            return warn(f"The client of {TITLES[tracker]} is not installed.", f"Install with: {command}")
        if tracker in KEYS and not settings.offline and not os.environ.get(KEYS[tracker]):
            return warn(
                f"{KEYS[tracker]} is not set, so {TITLES[tracker]} works only if you have run `{tracker} login`.",
                "Put it in the environment or in .env beside the config, or set trackers.offline.",
            )
    return ok(f"{', '.join(TITLES[tracker] for tracker in settings.use)}: installed.") if settings.use else None

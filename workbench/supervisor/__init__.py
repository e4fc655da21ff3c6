"""The detached process that owns a run, and the means to start and stop it."""

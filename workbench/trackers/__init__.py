"""Experiment trackers. Each is a process that reads the run folder, so none can hold up or break a run."""

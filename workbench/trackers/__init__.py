"""Experiment trackers. Each is a process of its own that reads the run folder, so none can hold up or break a run.

A new one is a module with a `Client`, and a field in `settings.Trackers`.
"""

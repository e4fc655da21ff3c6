"""Runs on other machines, reached through the system `ssh`."""

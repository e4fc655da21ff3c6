"""Synthetic tasks, to accept, edit or reject."""

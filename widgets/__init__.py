"""Textual widgets that draw plain data."""

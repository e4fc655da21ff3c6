"""The terminal application. docs/inspector.md says how to add a screen or a key."""

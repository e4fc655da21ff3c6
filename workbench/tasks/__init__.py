"""Tasks, and reading them from files."""

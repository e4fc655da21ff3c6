"""Self-evolving training: synthetic tasks, experience and step credit. docs/evolve.md has the whole."""

"""A run on more than one machine: workers that join it, and Ray to start them. docs/cluster.md has the whole."""

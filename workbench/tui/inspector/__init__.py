"""Step, group, episode, turn and token."""

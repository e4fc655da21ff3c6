"""Compare: curves overlaid, the paired result, the tasks that flipped, and how the configs differ."""

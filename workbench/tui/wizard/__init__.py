"""The wizard: a page to choose where to start, then seven steps that each try the real thing."""

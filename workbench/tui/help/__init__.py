"""The keys of the screen underneath."""

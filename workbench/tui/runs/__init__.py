"""The home screen: every run."""

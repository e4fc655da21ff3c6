"""Running model-written programs with no network, no home folder, and limits on what they use."""

from rewards.sandbox.launch import Level, Limits, Sandbox

__all__ = ["Level", "Limits", "Sandbox"]

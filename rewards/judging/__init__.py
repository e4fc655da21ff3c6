"""Asking a language model for a verdict: what it is shown, how its reply is read, and the cache."""

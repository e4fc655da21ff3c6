"""Scorers and their composition into a reward."""

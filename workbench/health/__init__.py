"""Finding out what is wrong with a set-up or a run."""

"""A run's weights: listing and pruning them, and making a model of them that is ready to serve."""

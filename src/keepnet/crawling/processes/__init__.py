"""The processes that a run's fetchers live in, and what the coordinator shares out among them."""

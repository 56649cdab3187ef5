"""A run from its request to its end: plan, state, progress, schedule and output."""

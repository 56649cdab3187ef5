"""The search index: where each word stands in each body."""

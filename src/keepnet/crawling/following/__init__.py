"""Finds where a page leads other than by its links: selectors, hooks, series and headers."""

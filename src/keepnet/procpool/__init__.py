"""Helper processes. Parsing holds the GIL, so threads would gain nothing."""

"""Learns rules from examples, and mends them from their own past, on the pages of a store."""

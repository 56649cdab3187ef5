"""Mends a rule from what it gave on the same pages before a redesign. Start reading at `rules.py`."""

"""Infers rules from example values. Start reading at `rules.py`."""

"""Decides which URLs a run wants, and how it asks for them. Nothing here does I/O."""

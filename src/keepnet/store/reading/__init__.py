"""Stored pages and runs, as programs and people ask for them."""

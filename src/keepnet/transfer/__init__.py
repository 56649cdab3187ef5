"""Moves pages into and out of a store: import, export and mirrors."""

"""URLs as values: their normal form, scope and traps."""

"""A sample site, made up on the spot and served on loopback."""

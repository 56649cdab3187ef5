"""The URLs that a body names: finding, resolving, locating and rewriting them."""

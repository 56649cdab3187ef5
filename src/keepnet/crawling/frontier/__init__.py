"""The URLs that a run has yet to visit, and how links add to them."""

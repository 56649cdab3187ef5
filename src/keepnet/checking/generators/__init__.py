"""Site generators: how each is recognised, and where it leads a link in its sources."""

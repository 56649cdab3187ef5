"""The link checker: it gathers links from files and from a run of the engine, and gives each a verdict."""

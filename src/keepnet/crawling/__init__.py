"""The engine that every front end runs: frontier, politeness, robots and recording."""

"""Settings: one frozen, checked type for flags, files and Python."""

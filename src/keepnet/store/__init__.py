"""Everything kept: the database and the archive."""

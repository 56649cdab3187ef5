"""`--fix`: which links have moved for good, and their rewriting in local files."""

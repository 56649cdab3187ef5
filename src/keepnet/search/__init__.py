"""`keepnet search`: ranked answers from an index of the archive."""

"""`--sources`: from a place in a built page to the line that it came from."""

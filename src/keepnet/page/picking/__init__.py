"""Building a rule from elements that a person points at."""

"""Lists that a program reads a part at a time, by cursor."""

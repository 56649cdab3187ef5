"""Local files: which there are, what they link to, and how a server or a generator would find those."""

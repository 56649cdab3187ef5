"""WARC, ARC and WACZ files, out and in."""

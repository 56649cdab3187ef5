"""Rows on their way out: to a terminal, a file, a data frame or DuckDB."""

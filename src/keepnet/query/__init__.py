"""SQL over stored pages, on DuckDB."""

"""The rules that need no selector: product, article and table."""

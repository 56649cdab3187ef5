"""A page's main content, and its Markdown."""

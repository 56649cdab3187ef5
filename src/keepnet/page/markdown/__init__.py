"""Markdown as GitHub and the site generators read it."""

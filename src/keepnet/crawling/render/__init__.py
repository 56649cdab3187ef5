"""Renders pages in a browser whose requests the crawler makes."""

"""What changed for an alert in one run: among a rule's items, a crawl's pages, or a check's links."""

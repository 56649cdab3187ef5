"""What a page says of itself for machines: structured data and metadata."""

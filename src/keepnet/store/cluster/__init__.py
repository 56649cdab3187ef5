"""The tables through which workers share a store."""

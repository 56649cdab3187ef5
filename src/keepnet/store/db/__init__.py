"""The two databases, their schema and their locks. Nothing outside `store` imports this."""

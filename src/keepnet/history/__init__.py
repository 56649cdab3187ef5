"""What a store says over time: changes, versions, and how a URL was found."""

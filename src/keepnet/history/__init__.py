"""What a store says over time, and moving pages in and out of it."""

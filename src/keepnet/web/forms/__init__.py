"""The forms. Each leaves what was not touched exactly as it is saved."""

"""Runs a rule on a page: its selectors, and the numbers and dates that they find."""

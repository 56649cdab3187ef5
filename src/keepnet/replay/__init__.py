"""Browsing a stored site as it was: for `keepnet replay`, and for the admin's view of a page."""

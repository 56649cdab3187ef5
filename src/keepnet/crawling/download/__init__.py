"""Polite downloading: the throttle, slots, robots.txt, retries and logins."""

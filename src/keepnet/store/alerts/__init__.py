"""Saved alerts, how far each has decided, and the messages that wait to be sent."""

"""`keepnet serve`: schedules, and an admin site over the same store as the command line."""

"""The commands. Importing a module adds its own to the group."""

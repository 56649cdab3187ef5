"""The library's front door. The command line goes through it too."""

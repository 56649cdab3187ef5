"""Work that a user of a server asks for, in a child process with limits."""

"""The network. One request at a time: redirects, retries and pace belong to the caller."""

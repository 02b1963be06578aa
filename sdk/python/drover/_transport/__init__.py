"""Where a client's calls go: the HTTP API, the Redis inbox, or this process."""

"""The only Ray driver, and the only process that adds trials."""

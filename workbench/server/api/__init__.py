"""The REST API: the routes that DQOps callers know, and our own."""

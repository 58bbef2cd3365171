"""Statistics about a table."""

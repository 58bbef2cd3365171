"""The list of workflows, and their editor."""

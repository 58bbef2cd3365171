"""What follows a count of failures: which are accepted, which are new, and where they come from."""

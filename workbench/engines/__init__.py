"""Running a query, and keeping what it gives."""

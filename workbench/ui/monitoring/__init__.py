"""The dashboard, a table's status, incidents, and schedules with their alerts."""

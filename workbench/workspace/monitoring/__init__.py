"""Rules that keep watch: their history, the status of tables, schedules, incidents and alerts."""

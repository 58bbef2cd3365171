"""A folder of tables, rules and saved views that several processes use at once."""

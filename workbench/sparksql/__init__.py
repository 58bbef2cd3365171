"""Spark SQL text, to a typed tree, to the SQL of an engine."""

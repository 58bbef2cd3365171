"""Folders, object stores and databases: what they hold, and how it is fetched and stored."""

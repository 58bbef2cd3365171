"""The allowlist of functions, a family to a module."""

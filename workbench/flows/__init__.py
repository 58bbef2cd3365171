"""Workflows: their steps, their validation, and running them."""

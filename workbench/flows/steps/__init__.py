"""Importing this registers every kind of step, in the order that lists show them."""

from workbench.flows.steps import reading, columns, text, rows, reshaping, combining, checks, code, writing  # noqa: F401, I001

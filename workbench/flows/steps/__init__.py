"""Importing this registers every kind of step, in the order that lists show them."""

from workbench.flows.steps import reading, columns, text, standards, missing, rows, duplicates, reshaping  # noqa: F401, I001
from workbench.flows.steps import combining, reference, checks, code, writing  # noqa: F401

"""Kinds of rule, their evaluation, and the result. Importing a kind's module is what registers it."""

from workbench.rules import expression, keys  # noqa: F401

"""Kinds of rule, their evaluation, and the result."""

from workbench.rules import kinds  # noqa: F401 (importing a kind is what registers it)

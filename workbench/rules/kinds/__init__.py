"""The catalogue. A kind is one class: its settings, the Spark SQL that it stands for, and its description."""

from workbench.rules.kinds import blanks, custom, formats, keys, numbers, references, tables, text, times  # noqa: F401

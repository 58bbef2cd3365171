"""The catalogue. A kind is one class: its settings, the Spark SQL that it stands for, and its description."""

from workbench.rules.kinds import (  # noqa: F401
    blanks,
    custom,
    formats,
    keys,
    numbers,
    references,
    tables,
    text,
    times,
)

from workbench.rules.kinds import history  # noqa: F401 # isort: skip (it is listed last)

"""What a profile has measured. Everything here is exact, and is plain enough to be kept as JSON."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

Scalar = int | float | str
"""A value. Dates are ISO text, and so is a decimal that a float would change."""
Counted = tuple[Any, int]
"""A value, a length or a shape, and its number of rows."""
Bar = tuple[Scalar | None, Scalar | None, int]
"""The rows from one value up to, but without, another. A bar at either end may be open."""
QUANTILES = (1, 5, 25, 50, 75, 95, 99)


@dataclass(frozen=True)
class ColumnProfile:
    """None stands for a figure that does not apply to the column, or that a brief profile leaves out."""

    name: str
    type: str
    rows: int
    blank: int
    unreadable: int = 0
    distinct: int = 0
    repeated: int = 0
    """How many of the distinct values occur more than once."""
    repeated_rows: int = 0
    min: Scalar | None = None
    max: Scalar | None = None
    most_common: list[Counted] = field(default_factory=list)
    least_common: list[Counted] = field(default_factory=list)
    unreadable_values: list[Counted] = field(default_factory=list)

    mean: Scalar | None = None
    deviation: float | None = None
    quantiles: dict[str, Scalar] = field(default_factory=dict)
    zeros: int | None = None
    negatives: int | None = None
    not_finite: int | None = None
    outliers: int | None = None
    fences: tuple[Scalar, Scalar] | None = None
    """Outliers lie beyond these."""
    histogram: list[Bar] = field(default_factory=list)
    far_below: Counted | None = None
    far_above: Counted | None = None
    """A round limit that parts the other values from a few that stand apart, and how many those are."""

    semantic: str = ""
    misfits: int | None = None
    """Cells with content that are not of the semantic type."""
    empty: int | None = None
    """Cells of white space alone, or of no text at all where the source tells that from a blank."""
    placeholders: int | None = None
    placeholder_values: list[Counted] = field(default_factory=list)
    edge_spaces: int | None = None
    double_spaces: int | None = None
    non_printing: int | None = None
    with_unit: int | None = None
    """Numbers that are written with a % or a currency."""
    lengths: list[Counted] = field(default_factory=list)
    shapes: list[Counted] = field(default_factory=list)
    spellings: list[list[Counted]] | None = None
    """Each group starts with its most common spelling."""
    brief: bool = True

    @property
    def filled(self) -> int:
        return self.rows - self.blank

    @property
    def missing(self) -> int:
        return self.blank + (self.empty or 0) + (self.placeholders or 0)

    @property
    def is_key(self) -> bool:
        return self.distinct == self.rows > 1

    def spec(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def of(cls, spec: dict[str, Any]) -> ColumnProfile:
        """From its JSON, which has lists where it had tuples."""
        given = {key: spec[key] for key in cls.__dataclass_fields__ if spec.get(key) is not None}
        for key, value in given.items():
            if key == "spellings":
                given[key] = [list(map(tuple, group)) for group in value]
            elif isinstance(value, list):
                given[key] = tuple(value) if key in ("fences", "far_below", "far_above") else list(map(tuple, value))
        return cls(**given)


@dataclass(frozen=True)
class TableProfile:
    duplicate_rows: int = 0
    """Rows that repeat an earlier one."""
    rows_with_copies: int = 0
    """The same, and the rows that they repeat."""
    keys: list[list[str]] = field(default_factory=list)
    blank_together: list[tuple[list[str], int]] = field(default_factory=list)
    """Columns, and the rows in which all of them are blank."""

    def spec(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def of(cls, spec: dict[str, Any]) -> TableProfile:
        together = [(names, rows) for names, rows in spec["blank_together"]]
        return cls(spec["duplicate_rows"], spec["rows_with_copies"], spec["keys"], together)

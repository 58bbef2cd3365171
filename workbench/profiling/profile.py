"""`wb.profile`: what is in a table, and what stands out."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import RuleError, suggestion
from workbench.core.table import GivenTables
from workbench.core.words import counted
from workbench.profiling.columns import known_columns, profile_columns
from workbench.profiling.comparison import Comparison, compared
from workbench.profiling.facts import ColumnProfile, TableProfile
from workbench.profiling.figures import ColumnFigures, Figure, table_figures
from workbench.profiling.findings import Finding, findings_of
from workbench.profiling.rows import profile_rows
from workbench.rules.rule import Rule
from workbench.rules.verdicts import Asked, judge
from workbench.sources.read import read
from workbench.sources.row_sets import numbers
from workbench.sources.table import Table

if TYPE_CHECKING:
    import pandas as pd

_wholes: WeakKeyDictionary[Table, TableProfile] = WeakKeyDictionary()
_SUMMARY = (
    "type", "semantic", "blank", "empty", "placeholders", "unreadable", "distinct", "repeated", "min", "max", "mean",
    "deviation", "zeros", "negatives", "outliers",
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """`profile["quantity"]` is one column's."""

    table: Table
    columns: tuple[ColumnProfile, ...]
    whole: TableProfile | None
    """None in a brief profile."""
    _figures: dict[str, dict[str, Figure]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> ColumnProfile:
        return self._by_name[self.table.column(name).name]

    def has(self, name: str) -> bool:
        """Whether this column has been measured in full."""
        return name in self._by_name and not self._by_name[name].brief

    @cached_property
    def _by_name(self) -> dict[str, ColumnProfile]:
        return {column.name: column for column in self.columns}

    @cached_property
    def findings(self) -> list[Finding]:
        return findings_of(self.table, self.columns, self.whole)

    def figures(self, column: str = "") -> dict[str, Figure]:
        """A column's figures by their names, or the table's."""
        if column not in self._figures:
            named = ColumnFigures(self.table, self[column]) if column else table_figures(self.table, self.whole)
            self._figures[column] = dict(named)
        return self._figures[column]

    def figure(self, name: str, column: str = "") -> Figure:
        if name not in (figures := self.figures(column)):
            hint = suggestion(name, [key for key in figures if ":" not in key], listed="It has")
            raise RuleError(f"The profile of {column or 'the table'} has no figure {name}.{hint}")
        return figures[name]

    def behind(self, figure: Figure) -> FrozenBitMap:
        """The numbers of its rows, from 0."""
        return judge(self.table, Asked(figure.where, all_rows=True), GivenTables({}), Clock()).passing or FrozenBitMap()

    def rows(self, figure: str, column: str = "") -> pd.DataFrame:
        """The rows behind a figure, such as `negatives`. The index is the row's number, from 1."""
        wanted = numbers(self.behind(self.figure(figure, column))).astype("int64")
        return self.table.pick(wanted).to_pandas().set_axis(wanted + 1)

    def rule(self, figure: str, column: str = "") -> Rule:
        """The rule that would catch the rows behind a figure."""
        return Rule(**self.figure(figure, column).rule)

    def summary(self) -> pd.DataFrame:
        """A row for each column."""
        import pandas as pd

        rows = [{key: getattr(column, key) for key in _SUMMARY} | column.quantiles for column in self.columns]
        return pd.DataFrame(rows, pd.Index([column.name for column in self.columns], name="column"), dtype=object)

    def compare(self, before: Any, name: str = "") -> Comparison:
        """What differs from another profile or table, such as last month's."""
        other = before if isinstance(before, Profile) else profile(before, brief=self.whole is None)
        name = name or (other.table.name if other.table.name != self.table.name else "the other version")
        return compared(self.columns, self.whole, other.columns, other.whole, name)

    def to_dict(self) -> dict[str, Any]:
        """What `workbench profile --json` prints."""
        return {
            "table": self.table.name,
            "rows": self.table.rows,
            **(self.whole.spec() if self.whole else {}),
            "findings": [finding.spec() for finding in self.findings],
            "notes": [note.message for note in self.table.notes],
            "columns": [column.spec() for column in self.columns],
        }

    def save(self, path: str | os.PathLike[str], *, comparison: Comparison | None = None) -> None:
        """Writes an HTML report that needs nothing but itself."""
        from workbench.reports.profile_page import save_report

        save_report(self, path, comparison)

    def _repr_html_(self) -> str:
        from workbench.reports.displays import profile_html

        return profile_html(self)

    def __iter__(self) -> Iterator[ColumnProfile]:
        return iter(self.columns)

    def __repr__(self) -> str:
        size = f"{counted(self.table.rows, 'row')}, {counted(len(self.columns), 'column')}"
        more = [f"… and {len(self.findings) - 10} more findings"] * (len(self.findings) > 10)
        return "\n".join([f"Profile of {self.table.name}: {size}", *(f.message for f in self.findings[:10]), *more])


def profile(table: Any, *, brief: bool = False, engine: Any = None) -> Profile:
    """Every figure is exact, over the whole table, and is kept for as long as the Table is.

    A `brief` profile has each column's counts, statistics, histogram and common values, and no more.
    """
    table = read(table, engine=engine)
    profile_columns(table, table.names, brief=brief)
    columns = tuple(known_columns(table)[name] for name in table.names)
    if not brief and table not in _wholes:
        _wholes[table] = profile_rows(table, columns)
    return Profile(table, columns, _wholes.get(table))


def so_far(table: Table) -> Profile:
    """As much as has been measured in full."""
    known = (known_columns(table).get(name) for name in table.names)
    return Profile(table, tuple(found for found in known if found and not found.brief), _wholes.get(table))


def restore(table: Table, columns: list[ColumnProfile], whole: TableProfile) -> None:
    """Takes what was measured on this very table before."""
    known_columns(table).update({column.name: column for column in columns})
    _wholes[table] = whole

"""Rules that look at another table."""

from collections.abc import Iterator, Mapping
from typing import Any

from workbench.core.kinds import (
    Choice,
    ColumnName,
    ColumnNames,
    Problem,
    SparkSqls,
    TableName,
    Text,
    Texts,
    TheirColumn,
    TheirColumns,
)
from workbench.core.table import TableData
from workbench.core.words import listing
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.kinds.numbers import Tolerance, close
from workbench.rules.limits import if_filled, is_inexact, name_of, names, value_of
from workbench.rules.rule import Rule
from workbench.sparksql.parse import columns_in, quote_table
from workbench.sparksql.rewrite import bracketed, qualified, select_from_this

_TABLE: dict[str, Any] = {"required": True, "label": "Other table", "doc": "Name the other table."}
_WHERE: dict[str, Any] = {"label": "Only its rows where", "doc": "A Spark SQL condition on the other table's rows."}


def _theirs(rule: "Exists | Matches | Reconciles", columns: list[str], prefix: str = "") -> str:
    """A SELECT of the other table. Unqualified, a name that it lacks would be taken from this one, and always match."""
    parts = [qualified(column, "other") + f" AS {prefix}{n}" * bool(prefix) for n, column in enumerate(columns, 1)]
    where = f" WHERE {bracketed(qualified(rule.table_where, 'other'))}" if rule.table_where.strip() else ""
    return f"SELECT {', '.join(parts)} FROM {quote_table(rule.table)} AS other{where}"


def _prefix(ours: list[str]) -> str:
    """For the other table's columns. One that was named like ours would be compared with itself."""
    prefix = "their_"
    while any(name.strip().lower().startswith(prefix) for name in ours):
        prefix += "_"
    return prefix


class Exists(Rule):
    """Each key is found in another table. A key with a blank part counts as blank."""

    kind, title, default_category = "exists", "Exists in another table", "Consistency"
    example = "{columns: [customer_id], table: customers}"
    columns = ColumnNames(label="Key", doc="The columns to look up.")
    table = TableName(**_TABLE)
    keys = TheirColumns(label="Its columns", doc="The other table's columns. If left out, those of the same names.")
    expressions = SparkSqls(
        label="Key expressions", doc="Spark SQL to look up in place of the columns, as in upper(code)."
    )
    key_expressions = Texts(label="Its expressions", doc="Spark SQL on the other table, in place of keys.")
    table_where = Text(**_WHERE)

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        ours, theirs = self.expressions or self.columns, self.key_expressions or self.keys
        if not ours:
            yield Problem("columns", "columns is missing. Name the columns to look up, or give expressions.")
        elif theirs and len(theirs) != len(ours):
            yield Problem("keys", f"The key has {len(ours)} part(s) here, but {len(theirs)} in the other table.")

    def condition(self, table: TableData) -> str:
        ours = [bracketed(text) for text in self.expressions] or names(self.columns)
        theirs = [bracketed(text) for text in self.key_expressions] or names(self.keys) or ours
        return f"{ours[0] if len(ours) == 1 else bracketed(', '.join(ours))} IN ({_theirs(self, theirs)})"

    def their_columns(self) -> list[str]:
        return [] if self.key_expressions else list(self.keys or ([] if self.expressions else self.columns))

    def marked(self, table: TableData) -> list[str]:
        return self.columns or [name for text in self.expressions for name in columns_in(text)]

    def _renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        theirs = {"key_expressions": self.expressions} if self.expressions else {"keys": self.columns}
        return super()._renamed(names) | ({} if self.keys or self.key_expressions else theirs)

    def own_description(self) -> str:
        ours = self.expressions or self.columns
        return f"{listing(ours)} {'exist' if ours[1:] else 'exists'} in {self.table}"


class Matches(ColumnRule):
    """A value is the same as in the row of another table that has the same key.

    Blanks equal each other. Where the other table repeats a key, any of those rows will do.
    """

    kind, title, default_category = "matches", "Matches another table, row by row", "Consistency"
    example = "{column: unit_price, key: [sku], table: products, other: list_price, missing: skip}"
    key = ColumnNames(required=True, doc="Name the columns that find the other table's row.")
    table = TableName(**_TABLE)
    keys = TheirColumns(label="Its key", doc="The other table's key. If left out, the columns of the same names.")
    other = TheirColumn(label="Its column", doc="The other table's column. If left out, the one of the same name.")
    tolerance = Tolerance(0, doc="For numbers, the largest difference allowed.")
    missing = Choice(
        ("fail", "skip"),
        "fail",
        label="If it has no such row",
        doc="Whether a key that the other table lacks fails, or passes.",
    )
    table_where = Text(**_WHERE)

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.keys and len(self.keys) != len(self.key):
            yield Problem("keys", "keys must name as many columns as key does.")

    def their_columns(self) -> list[str]:
        return [*(self.keys or self.key), self.other or self.column]

    def condition(self, table: TableData) -> str:
        prefix = _prefix([*self.key, self.column])
        key, value = names(self.key), f"{prefix}{len(self.key) + 1}"
        theirs = _theirs(self, names(self.their_columns()), prefix)
        floating = self.type_in(table).is_floating
        same = close(value, value_of(self.column, table), self.tolerance, floating)
        same_key = " AND ".join(f"{prefix}{n} = {part}" for n, part in enumerate(key, start=1))
        rows = f"SELECT 1 FROM ({theirs}) WHERE {same_key}"
        equal = f"{rows} AND ({value} IS NULL AND {self.sql} IS NULL OR {same})"
        return if_filled(key, f"EXISTS ({equal})" + f" OR NOT EXISTS ({rows})" * (self.missing == "skip"))

    def _renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        other = self.other or (self.column if len(self.columns) == 1 and not self.columns_where else "")
        return super()._renamed(names) | {"keys": self.keys or self.key, "other": other}

    def own_description(self) -> str:
        return f"{self.subject} matches {f'{self.other} in ' * bool(self.other)}{self.table}, by {listing(self.key)}"


class Reconciles(Rule):
    """A column's total, or the number of rows, is the same in another table.

    With `group_by`, each group is set against the other table's. One that only the other has fails.
    """

    kind, title, default_category, level = "reconciles", "Totals reconcile with another table", "Consistency", "table"
    example = "{column: unit_price, table: products, other: list_price, tolerance_percent: 1}"
    column = ColumnName(label="Column to total", doc="If left out, rows are counted.")
    table = TableName(**_TABLE)
    other = TheirColumn(label="Its column", doc="The other table's column. If left out, the one of the same name.")
    tolerance = Tolerance(0, doc="The largest difference allowed.")
    tolerance_percent = Tolerance(
        0, label="Tolerance in percent", doc="The same, as a percentage of the other total. The larger applies."
    )
    table_where = Text(**_WHERE)

    def their_columns(self) -> list[str]:
        return [*self.group_by, *[self.other or self.column] * bool(self.column)]

    def _totals(self) -> tuple[str, str]:
        groups, prefix = names(self.group_by), _prefix(self.group_by)
        value = names([self.other or self.column]) if self.column else ["1"]
        same = " AND ".join(f"{prefix}{n} <=> {name}" for n, name in enumerate(groups, start=2))
        rows = f"({_theirs(self, value + groups, prefix)})" + f" WHERE {same}" * bool(same)
        # NULL if it has a cell that is no number, which a sum would pass over.
        cell = f"{prefix}1"
        strays = f"count_if({cell} IS NOT NULL AND (try_cast({cell} AS double) IS NULL OR {cell} RLIKE 'NaN'))"
        total = f"CASE WHEN {strays} = 0 THEN coalesce(sum({cell}), 0) END" if self.column else "count(*)"
        theirs = f"(SELECT {total} FROM {rows})"
        return f"coalesce(sum({name_of(self.column)}), 0)" if self.column else "count(*)", theirs

    def condition(self, table: TableData) -> str:
        ours, theirs = self._totals()
        share = f"greatest({self.tolerance}, abs({theirs}) * {self.tolerance_percent} / 100)"
        inexact = is_inexact(table, self.column)
        agree = f"coalesce({close(ours, theirs, share if self.tolerance_percent else self.tolerance, inexact)}, FALSE)"
        own = name_of(self.column)
        return agree + f" AND count(nanvl(try_cast({own} AS double), NULL)) = count({own})" * inexact

    def missing_groups(self) -> str:
        groups = names(self.group_by)
        return f"{_theirs(self, groups)} EXCEPT {select_from_this(groups, self.where)}" if groups else ""

    def measure(self, table: TableData) -> str:
        ours, theirs = self._totals()
        return f"{ours} || ' against ' || coalesce(cast({theirs} AS string), 'cells that are not numbers')"

    def marked(self, table: TableData) -> list[str]:
        return [self.column] if self.column else []

    def _renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        return super()._renamed(names) | {"other": self.other or self.column}

    def own_description(self) -> str:
        what = f"The total of {self.column}" if self.column else "The number of rows"
        return f"{what} agrees with {f'{self.other} in ' * bool(self.other)}{self.table}"

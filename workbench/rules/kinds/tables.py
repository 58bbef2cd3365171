"""Rules about a table as a whole."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from workbench.core.kinds import Choice, Count, Nested, Number, Problem, Switch, Texts
from workbench.core.readings import READING_TYPES
from workbench.core.table import TableData
from workbench.core.types import STRING
from workbench.core.words import listing
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.kinds.text import literals
from workbench.rules.limits import Limit, is_inexact, is_readable, limit_problems, names, within, within_words
from workbench.rules.rule import Rule
from workbench.sparksql.parse import quote_text

# Each statistic's words, and its SQL.
STATISTICS = {
    "min": ("minimum", "min({})"),
    "max": ("maximum", "max({})"),
    "mean": ("mean", "avg({})"),
    "sum": ("sum", "sum({})"),
    "median": ("median", "median({})"),
    "quantile": ("quantile", "percentile({}, {quantile})"),
    "stddev": ("standard deviation", "stddev({})"),
    "distinct": ("number of distinct values", "count(DISTINCT {})"),
    "blank_share": ("share of blanks, from 0 to 1", "count_if({} IS NULL) / count(*)"),
}


class RowCount(Rule):
    """The number of rows lies between two limits. Either may be left out."""

    kind, title, default_category, level = "row_count", "Row count", "Completeness", "table"
    example = "min: 100"
    min = Count(label="Fewest", doc="The fewest rows.")
    max = Count(label="Most", doc="The most rows.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from limit_problems(self.min, self.max)

    def measure(self, table: TableData) -> str:
        return "count(*)"

    def condition(self, table: TableData) -> str:
        return within("count(*)", self.min, self.max)

    def own_description(self) -> str:
        return f"The number of rows is {within_words(self.min, self.max)}"


class Statistic(ColumnRule):
    """A figure about a column lies between two limits. Either may be left out."""

    kind, title, default_category, level = "statistic", "A column's statistic", "Accuracy", "table"
    example = "{column: total, statistic: mean, min: 50, max: 500}"
    statistic = Choice({name: words for name, (words, _) in STATISTICS.items()}, required=True, doc="Which figure.")
    quantile = Number(doc="For the statistic quantile: which one, from 0 to 1.")
    min = Limit(label="Lowest", doc="A number, or a date such as 2026-03-31.")
    max = Limit(label="Highest", doc="A number, or a date such as 2026-03-31.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from limit_problems(self.min, self.max)
        if (self.statistic == "quantile") != (self.quantile is not None) or not 0 <= Decimal(self.quantile or 0) <= 1:
            yield Problem("quantile", "quantile is a number from 0 to 1, and goes with the statistic quantile alone.")
        if self.statistic == "blank_share" and any(str(v).isdecimal() and int(v) > 1 for v in (self.min, self.max)):
            yield Problem("max", "A share runs from 0 to 1, so write 5% as 0.05.")

    def _from_text(self) -> str:
        limits = (self.min, self.max) if self.statistic in ("min", "max") else ()
        dated = any(str(limit)[4:5] == "-" for limit in limits)
        return f"try_cast({self.sql} AS {'timestamp' if dated else 'double'})"

    def measure(self, table: TableData) -> str:
        value = self.sql
        if self.statistic in ("min", "max") and self.type_in(table) == STRING:  # or 9 would be above 10
            value = self._from_text()
        return STATISTICS[self.statistic][1].format(value, quantile=self.quantile)

    def condition(self, table: TableData) -> str:
        fits = within(self.measure(table), self.min, self.max)
        if not is_inexact(table, self.column) or self.statistic in ("distinct", "blank_share"):
            return fits
        if self.type_in(table).is_floating:
            return f"{fits} AND count_if(isnan({self.sql})) = 0"
        # A column of text has no unreadable cells to stop the check, so what does not convert has to.
        return f"{fits} AND count({self._from_text()}) = count({self.sql})"

    def own_description(self) -> str:
        words = STATISTICS[self.statistic][0].partition(",")[0]
        figure = f"{self.quantile} {words}" if self.statistic == "quantile" else words
        return f"The {figure} of {self.subject} is {within_words(self.min, self.max)}"


class ValuesPresent(ColumnRule):
    """Each of some values occurs at least once."""

    kind, title, default_category, level = "values_present", "Expected values all present", "Completeness", "table"
    example = "{column: channel, values: [web, phone]}"
    values = Texts(required=True, doc="List the values.")

    def _present(self, table: TableData) -> list[str]:
        tests = [f"{self.sql} IN ({value})" for value in literals(self, self.values, table)]
        if (found := table.find(self.column)) and found.unreadable:  # an unreadable cell is simply not that value
            readable = is_readable(self.sql, found.type)
            tests = [
                f"cast({self.sql} AS string) = {quote_text(value)} OR {readable} AND {test}"
                for value, test in zip(self.values, tests, strict=True)
            ]
        return [f"count_if({test}) > 0" for test in tests]

    def condition(self, table: TableData) -> str:
        return " AND ".join(self._present(table))

    def measure(self, table: TableData) -> str:
        absent = (
            f"if({test}, NULL, {quote_text(value)})"
            for test, value in zip(self._present(table), self.values, strict=True)
        )
        return f"coalesce('no ' || nullif(concat_ws(', ', {', '.join(absent)}), ''), 'all')"

    def own_description(self) -> str:
        return f"{self.subject} has each of {listing(self.values)}"


class ColumnTypes(Nested):
    def entry(self, key: str, value: Any) -> str:
        if (kind := str(super().entry(key, value)).lower()) not in ("", "any", *READING_TYPES):
            raise ValueError(f"gives {key} the type {value}, but the types are {listing(('any', *READING_TYPES))}.")
        return kind or "any"


class Schema(Rule):
    """Columns exist, with their types and in their order.

    An integer is a number too, and a column of blanks is of any type.
    """

    kind, title, default_category, level = "schema", "Columns, their types and order", "Conformity", "table"
    example = "{expected: {order_id: integer, customer_id: any, total: number}, ordered: true}"
    expected = ColumnTypes(
        required=True, label="Columns", doc="List the names, or map each to its type: {id: integer, name: any}."
    )
    ordered = Switch(False, label="In this order", doc="Whether they must come in this order.")
    only = Switch(False, label="And no others", doc="Whether any other column fails.")

    def faults(self, table: TableData, is_empty: Callable[[str], bool]) -> Iterator[str]:
        found = {name: table.find(name) for name in self.expected}
        for name, column in found.items():
            wanted = self.expected[name]
            if column is None:
                yield f"no {name}"
            elif wanted not in ("any", column.type.label, "number" * column.type.is_number) and not is_empty(name):
                yield f"{name} as {column.type.label}"
        present = [column for column in found.values() if column]
        if self.ordered and present != [column for column in table.columns if column in present]:
            yield "another order"
        if self.only:
            yield from (
                f"an extra {column.name}" for column in table.columns if column not in present and not column.is_flag
            )

    def condition(self, table: TableData) -> str:
        """SQL can only try to read the columns. Their types and order are checked without it."""
        return " AND ".join(f"count({name}) >= 0" for name in names(self.expected))

    def _renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        expected = {names.get(name.lower(), name): kind for name, kind in self.expected.items()}
        return super()._renamed(names) | {"expected": expected}

    def own_description(self) -> str:
        columns = [name if kind == "any" else f"{name} ({kind})" for name, kind in self.expected.items()]
        return f"The table has {'only ' * self.only}{listing(columns)}" + ", in this order" * bool(self.ordered)

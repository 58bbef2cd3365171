"""Rules about the size of values."""

from collections.abc import Iterator
from decimal import Decimal

from workbench.core.kinds import Choice, ColumnName, ColumnNames, Count, Number, Problem
from workbench.core.table import TableData
from workbench.core.types import STRING
from workbench.core.words import counted
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.limits import (
    Limit,
    if_filled,
    is_inexact,
    limit_problems,
    name_of,
    names,
    ordered,
    value_of,
    within,
    within_words,
)

OPERATORS = {
    "=": "equals",
    "<>": "differs from",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
}


class Tolerance(Number):
    def convert(self, value: object) -> int | str | None:
        number = super().convert(value)
        if number is not None and Decimal(number) < 0:
            raise ValueError(f"must not be negative, and it is {value}.")
        return number


def close(a: str, b: str, tolerance: int | str, inexact: bool = False) -> str:
    if inexact:
        return f"abs({a} - ({b})) <= {tolerance} + 1e-12 * greatest(abs({a}), 1)"
    return f"abs({a} - ({b})) <= {tolerance}" if tolerance else f"{a} = {b}"


class Range(ColumnRule):
    """Numbers or dates lie between two limits. Either may be left out."""

    kind, title, default_category = "range", "Range", "Validity"
    example = "{column: quantity, min: 1, max: 100}"
    min = Limit(label="Lowest", doc="A number, or a date such as 2026-03-31.")
    max = Limit(label="Highest", doc="A number, or a date such as 2026-03-31.")
    exclude = Choice(
        ("neither", "min", "max", "both"),
        "neither",
        label="Limits that fail",
        doc="Which of the limits themselves fail.",
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from limit_problems(self.min, self.max)

    def condition(self, table: TableData) -> str:
        # A limit that is a day takes in all of that day.
        days = all(len(str(limit)) == 10 for limit in (self.min, self.max) if limit is not None)
        value = (
            f"to_date({self.sql})"
            if days and self.type_in(table).label == "timestamp"
            else value_of(self.column, table)
        )
        return within(value, self.min, self.max, self.exclude)

    def own_description(self) -> str:
        return f"{self.subject} is {within_words(self.min, self.max, self.exclude)}"


class Compare(ColumnRule):
    """A value is equal to, below or above another column's in the same row."""

    kind, title, default_category = "compare", "Compare with another column", "Consistency"
    example = "{column: ship_date, operator: '>=', other: order_date}"
    operator = Choice(OPERATORS, "=", doc="How it stands to the other.")
    other = ColumnName(required=True, label="Other column", doc="Name the column to compare it with.")

    def condition(self, table: TableData) -> str:
        ours, theirs = value_of(self.column, table), value_of(self.other, table)
        texts = all((found := table.find(name)) and found.type == STRING for name in (self.column, self.other))
        return (
            ordered(ours, self.operator, theirs)
            if texts and self.operator not in ("=", "<>")
            else f"{ours} {self.operator} {theirs}"
        )

    def own_description(self) -> str:
        return f"{self.subject} {OPERATORS[self.operator]} {self.other}"


class AddsUp(ColumnRule):
    """A column is the sum of others."""

    kind, title, default_category = "adds_up", "Parts add up", "Accuracy"
    example = "{column: total, parts: [unit_price], where: quantity = 1, tolerance: 0.01}"
    parts = ColumnNames(required=True, doc="Name the columns to add.")
    minus = ColumnNames(doc="Columns to take away.")
    tolerance = Tolerance(0, doc="The largest difference allowed.")
    blank_parts = Choice(
        ("blank", "zero"),
        "blank",
        label="A blank part is",
        doc="Whether a blank part makes the row blank, or counts as 0.",
    )

    def condition(self, table: TableData) -> str:
        def terms(columns: list[str]) -> list[str]:
            return [
                f"nvl2({name_of(c)}, {value_of(c, table)} + 0, 0)" if self.blank_parts == "zero" else value_of(c, table)
                for c in columns
            ]

        formula = " - ".join([" + ".join(terms(self.parts)), *terms(self.minus)])
        return close(
            value_of(self.column, table),
            formula,
            self.tolerance,
            is_inexact(table, self.column, *self.parts, *self.minus),
        )

    def own_description(self) -> str:
        formula = " - ".join([" + ".join(self.parts), *self.minus])
        return f"{self.subject} is {formula}" + f", to within {self.tolerance}" * bool(self.tolerance)


class DecimalPlaces(ColumnRule):
    """Numbers have no more decimal places than allowed. Zeros at the end do not count."""

    kind, title, default_category = "decimal_places", "Decimal places", "Conformity"
    example = "{column: unit_price, max: 2}"
    max = Count(required=True, label="Most places", doc="Say how many places are allowed.")

    def condition(self, table: TableData) -> str:
        value = value_of(self.column, table)
        return f"{value} = round({value}, {self.max})"

    def own_description(self) -> str:
        return f"{self.subject} has at most {counted(self.max, 'decimal place')}"


class Outlier(ColumnRule):
    """No number lies far from the others."""

    kind, title, default_category = "outlier", "No outliers", "Accuracy"
    example = "{column: total, factor: 10}"
    method = Choice(
        {"iqr": "beyond the quartiles, in interquartile ranges", "zscore": "from the mean, in standard deviations"},
        "iqr",
        doc="How distance is measured.",
    )
    factor = Tolerance(3, doc="How many of those count as far.")
    within = ColumnNames(label="Within each", doc="Columns whose values are each judged by themselves.")

    def condition(self, table: TableData) -> str:
        over = f"OVER (PARTITION BY {', '.join(names(self.within))})" if self.within else "OVER ()"
        value = value_of(self.column, table)
        if self.method == "zscore":
            spread = f"nullif(stddev({value}) {over}, 0)"  # with none, no value is far from the others
            near = f"coalesce(abs({value} - avg({value}) {over}) / {spread}, 0 * {value}) <= {self.factor}"
        else:
            low, high = (f"percentile({value}, {share}) {over}" for share in (0.25, 0.75))
            reach = f"{self.factor} * ({high} - {low})"
            near = f"{value} BETWEEN {low} - {reach} AND {high} + {reach}"
        return if_filled([self.sql], f"coalesce({near}, FALSE)")

    def own_description(self) -> str:
        unit = "interquartile ranges of the quartiles" if self.method == "iqr" else "standard deviations of the mean"
        return f"{self.subject} is within {self.factor} {unit}" + f" for its {' and '.join(self.within)}" * bool(
            self.within
        )

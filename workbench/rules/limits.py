"""Lowest and highest values, which several kinds have, and other pieces of their SQL."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from workbench.core.kinds import Field, Problem, as_text, is_number
from workbench.core.table import TableData
from workbench.core.types import FLOAT, STRING, Type
from workbench.sparksql.parse import quote_name, quote_text

Given = int | str | None


class Limit(Field):
    """A number or a date."""

    def convert(self, value: Any) -> Given:
        if value is None or not (text := as_text(value).strip()):
            return None
        if is_number(text):
            return int(text) if re.fullmatch(r"[+-]?\d+", text) else format(Decimal(text), "f")
        if _moment(text) is None:
            raise ValueError(f"must be a number such as 0.5 or a date such as 2026-03-31, not {text}.")
        return text


def _moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", text) else None
    except ValueError:
        return None


def constant(value: Given) -> str:
    """A limit as Spark SQL."""
    text = str(value)
    return text if is_number(text) else f"{'DATE' if len(text) == 10 else 'TIMESTAMP'} {quote_text(text)}"


def limit_problems(low: Given, high: Given) -> Iterator[Problem]:
    if low is None and high is None:
        yield Problem("min", "min and max are both missing. Give one or both.")
    elif low is not None and high is not None:
        a, b = (_moment(str(side)) or Decimal(side) for side in (low, high))
        if type(a) is not type(b):
            yield Problem("min", "min and max must both be numbers, or both be dates.")
        elif a > b:  # type: ignore[operator]
            yield Problem("min", f"min ({low}) is above max ({high}).")


def within(sql: str, low: Given, high: Given, exclude: str = "neither") -> str:
    if low is not None and high is not None and exclude == "neither":
        return f"{sql} = {constant(low)}" if low == high else f"{sql} BETWEEN {constant(low)} AND {constant(high)}"
    sides = ((low, ">", "min"), (high, "<", "max"))
    return " AND ".join(
        f"{sql} {sign}{'' if exclude in (name, 'both') else '='} {constant(limit)}"
        for limit, sign, name in sides
        if limit is not None
    )


def within_words(low: Given, high: Given, exclude: str = "neither") -> str:
    if low is not None and high is not None and exclude == "neither":
        return f"exactly {low}" if low == high else f"from {low} to {high}"
    sides = ((low, "above", "at least", "min"), (high, "below", "at most", "max"))
    return " and ".join(
        f"{strict if exclude in (name, 'both') else loose} {limit}"
        for limit, strict, loose, name in sides
        if limit is not None
    )


def name_of(column: str) -> str:
    return quote_name(column.strip())


def names(columns: Iterable[str]) -> list[str]:
    return [name_of(column) for column in columns]


def is_readable(sql: str, kind: Type) -> str:
    """For a column that has unreadable cells: false for those, where a comparison would be NULL."""
    return f"try_cast({sql} AS {'timestamp' if kind.is_temporal else 'double'}) IS NOT NULL"


def value_of(column: str, table: TableData) -> str:
    """A column as Spark SQL, for comparing by size. Spark puts NaN above every number, so it would pass as one."""
    name, found = name_of(column), table.find(column)
    if found is None or not found.type.is_floating:
        return name
    return f"nanvl({f'cast({name} AS string)' if found.type == FLOAT else name}, NULL)"  # a float's 0.2 is not 0.2


def is_inexact(table: TableData, *columns: str) -> bool:
    """Whether any is worked out as a double, in which 0.1 + 0.2 is not 0.3."""
    return any((found := table.find(name)) and (found.type.is_floating or found.type == STRING) for name in columns)


def ordered(a: str, sign: str, b: str) -> str:
    """For text: numbers by value and words by alphabet. Other figures, such as 31/01/2026, cannot be judged."""
    figures = quote_text(r"^\s*[0-9]{1,3}[./,-][0-9]")
    words = f"CASE WHEN {a} NOT RLIKE {figures} AND {b} NOT RLIKE {figures} THEN {a} {sign} {b} END"
    return f"coalesce(try_cast({a} AS double) {sign} try_cast({b} AS double), {words})"


def if_filled(parts: Iterable[str], condition: str) -> str:
    """NULL, and so blank, unless all of the parts have a value."""
    filled = " AND ".join(f"{part} IS NOT NULL" for part in parts)
    return f"CASE WHEN {filled} THEN {condition} END" if filled else condition


def matching(sql: str, pattern: str) -> str:
    """The whole text. Java's $ would let a last line break through."""
    return f"{sql} RLIKE " + quote_text(rf"^(?:{pattern})\z")

"""Filters on a table's values, and the rows that they leave."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from pyroaring import FrozenBitMap

from workbench.core.errors import SqlError
from workbench.core.storage import numbers_of
from workbench.core.table import Column
from workbench.core.types import BIGINT, STRING
from workbench.engines import duck
from workbench.sources.row_sets import InClusterRows, bitmap
from workbench.sources.table import Table, typed_text
from workbench.sparksql.compare import compare, literal_as
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import FALSE, Sql, clause, holds, is_null
from workbench.sparksql.values import Value

TESTS = {
    "contains": "contains", "=": "is", "<>": "is not", ">=": "is at least", "<=": "is at most",
    "<": "is below",    "blank": "is blank", "filled": "is not blank", "unreadable": "is unreadable",
}  # fmt: skip


@dataclass(frozen=True)
class ValueFilter:
    column: str
    test: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.column} {TESTS[self.test]} {self.value}".rstrip()


@dataclass(frozen=True)
class Picked:
    """Rows that were found elsewhere, such as those behind a figure of the profile."""

    column: str
    about: str
    rows: FrozenBitMap
    version: str
    """Of the table. In another, the numbers would mean other rows."""
    rule: dict[str, Any] = field(default_factory=dict, compare=False)
    """What would catch them."""

    def __str__(self) -> str:
        return self.about


def applies(wanted: ValueFilter | Picked, table: Table) -> bool:
    return wanted.version == table.version if isinstance(wanted, Picked) else bool(table.find(wanted.column))


def group_filter(table: Table, columns: Sequence[str], values: Sequence[str | None]) -> tuple[ValueFilter, ...]:
    """The rows of one group."""
    pairs = zip((table.column(name).name for name in columns), values, strict=True)
    return tuple(
        ValueFilter(name, "blank") if value is None else ValueFilter(name, "=", value) for name, value in pairs
    )


@lru_cache(maxsize=16)
def matching(table: Table, wanted: ValueFilter) -> FrozenBitMap:
    scan = Scan(table)
    test = _test(scan, table.column(wanted.column), wanted)
    if table.storage.engine:
        return InClusterRows.where(scan, test).as_bitmap
    found = duck.fetch(scan.select([Sql("CAST(t.r AS UINTEGER)", type=BIGINT)], clause("WHERE {}", test)))
    return bitmap(numbers_of(found[0]))


def _test(scan: Scan, column: Column, wanted: ValueFilter) -> Sql:
    cell, text = scan.cell(column), typed_text(scan, column)
    if wanted.test in ("blank", "filled"):
        return cell.blank if wanted.test == "blank" else holds("NOT {}", cell.blank)
    if wanted.test == "unreadable":
        return FALSE if cell.junk is None else holds("NOT {}", is_null(cell.junk))
    if wanted.test == "contains":
        return holds("contains(lower({}), lower({}))", text, wanted.value)
    if wanted.test == "<>":
        return holds("{} IS NOT TRUE", _test(scan, column, replace(wanted, test="=")))
    as_text = holds(f"{{}} {wanted.test} {{}}", text, wanted.value)
    if column.type == STRING or (wanted.test == "=" and column.undecided):
        return as_text
    if (value := literal_as(wanted.value, column.type)) is not None:
        by_value = compare(wanted.test, cell, Value(value)).sql
        return holds("{} OR {}", by_value, as_text) if wanted.test == "=" else by_value
    if wanted.test != "=" and (column.type.is_number or column.type.is_temporal):
        example = "1234.5" if column.type.is_number else "2026-03-31"
        raise SqlError(f"{wanted.value} cannot be compared with {column.name}. Write it like {example}.")
    return as_text


def rule_ids(text: str | None) -> tuple[str, ...]:
    """As they are pasted."""
    return tuple(re.findall(r"[^\s,;]+", text or ""))

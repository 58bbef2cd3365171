"""A checked table, a page at a time: filtered by violations and by values, and sorted."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core.storage import Numbers, numbers_of
from workbench.core.table import VIOLATIONS, Column, GivenTables
from workbench.engines import duck
from workbench.rules.filters import Picked, ValueFilter, matching
from workbench.rules.messages import violations_in
from workbench.rules.outcome import Outcome
from workbench.rules.result import KINDS, Result
from workbench.rules.verdicts import remembered
from workbench.sources.row_sets import InClusterRows, every_row, is_among, numbers, union
from workbench.sources.table import typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Spark, Sql, clause, listed, not_null
from workbench.sparksql.values import Value

PAGE_ROWS = 100
SORTED_AT_ONCE = 5_000


@dataclass(frozen=True)
class Selection:
    """A row must meet every part that is set, and within a part any one of the choices."""

    rule_ids: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    violations: str = ""
    """`any`, `none`, one of `KINDS`, or empty for every row."""
    values: tuple[ValueFilter | Picked, ...] = ()
    sort: str = ""
    descending: bool = False

    def takes(self, outcome: Outcome) -> bool:
        rule = outcome.rule
        parts = ((rule.id, self.rule_ids), (rule.category, self.categories), (rule.severity, self.severities))
        return all(not wanted or own.lower() in map(str.lower, wanted) for own, wanted in parts)


@dataclass(frozen=True)
class Page:
    start: int
    total: int
    """How many rows the selection has."""
    rows: list[int]
    """Counted from 0."""
    lines: list[int]
    cells: list[list[str | None]]
    """Column by column, as typed."""
    unreadable: list[tuple[int, int]]
    """Positions on the page, row first."""
    violations: list[list[tuple[int, str]]]
    """For each row, the positions of the outcomes that flag it, each with its message."""


class Browser:
    """One selection of one result. It keeps what it has worked out, so that turning the page is a look-up."""

    def __init__(self, result: Result, selection: Selection) -> None:
        self.result, self.selection = result, selection
        self._sorted: dict[int, Numbers] = {}
        self._ahead: Page | None = None

    @cached_property
    def selected(self) -> FrozenBitMap:
        result, selection = self.result, self.selection
        rows = every_row(result.table)
        if selection.violations in KINDS:
            rows &= union(result.rows_of(o, selection.violations) for o in result.outcomes if selection.takes(o))
        elif selection.rule_ids or selection.categories or selection.severities:
            rows &= union(o.failing for o in result.outcomes if selection.takes(o))
        if selection.violations in ("any", "none"):
            rows = rows & result.failing if selection.violations == "any" else rows - result.failing
        for wanted in selection.values:
            rows &= wanted.rows if isinstance(wanted, Picked) else matching(result.table, wanted)
        return rows

    def read_ahead(self, start: int) -> None:
        """A page whose rows lie far apart takes long, since each stretch of the file that has one must be unpacked."""
        if start < len(self.selected):
            self._ahead = self.page(start)

    def page(self, start: int, size: int = PAGE_ROWS) -> Page:
        if (ahead := self._ahead) and (start, size) == (ahead.start, PAGE_ROWS):
            return ahead
        total = len(self.selected)
        start = max(start if start < total else (total - 1) // size * size, 0)
        rows = self._rows(start, min(start + size, total)).tolist()
        piece = self.result.table.pick(rows)
        scan = Scan(piece)
        spoilt = [n for n, column in enumerate(piece.columns) if column.unreadable]
        texts = [typed_text(scan, column) for column in piece.columns]
        junk = [not_null(scan.cell(piece.columns[n]).junk or Sql("NULL")) for n in spoilt]
        data = [column.to_pylist() for column in duck.fetch(scan.select(texts + junk)).columns]
        unreadable = [
            (r, n) for n, marks in zip(spoilt, data[len(texts) :], strict=True) for r in np.flatnonzero(marks).tolist()
        ]
        cells = dict(zip(piece.names, data, strict=False))
        violations = violations_in(self.result.table, self.result.outcomes, rows, cells)
        return Page(start, total, rows, piece.lines(), list(cells.values()), unreadable, violations)

    def _rows(self, start: int, stop: int) -> Numbers:
        if start >= stop:
            return np.zeros(0, np.int64)
        if not self.selection.sort:
            return numbers(self.selected[start:stop])
        if isinstance(self.selected, InClusterRows):
            return self._sorted_in_cluster(self.selected, start, stop)
        if self.selection.sort == VIOLATIONS:
            return self._by_violations[start:stop]
        first = start // SORTED_AT_ONCE
        stretches = [self._sorted_stretch(n) for n in range(first, (stop - 1) // SORTED_AT_ONCE + 1)]
        return np.concatenate(stretches)[start - first * SORTED_AT_ONCE :][: stop - start]

    def _sorted_in_cluster(self, rows: InClusterRows, start: int, stop: int) -> Numbers:
        table, way = self.result.table, "DESC" if self.selection.descending else "ASC"
        if self.selection.sort == VIOLATIONS:
            sets = [InClusterRows.of(table, failing) for failing in self.result.failing_by_rule.values()]
            count = " + ".join(["0 * r", *(f"int({failing.test})" for failing in sets)])
            return rows.combined("{}", *sets).page(start, stop, [Spark(f"{count} {way}")])
        rows = rows.combined("{}")  # for a scan of its own
        keys = {f"k{n}": part for n, part in enumerate(_comparable(rows.scan, table.column(self.selection.sort)).key)}
        return rows.page(start, stop, [Sql(f"{name} {way} NULLS LAST") for name in keys], **keys)

    @cached_property
    def _by_violations(self) -> Numbers:
        counts = np.zeros(self.result.table.rows, np.int16)
        for failing in self.result.failing_by_rule.values():
            counts[numbers(failing)] += -1 if self.selection.descending else 1
        rows = numbers(self.selected)
        return rows[np.argsort(counts[rows], kind="stable")]

    def _sorted_stretch(self, number: int) -> Numbers:
        result, selection = self.result, self.selection
        if len(self.selected) == result.table.rows:  # the order then outlasts a change of rules
            key = "sorted", selection.sort, selection.descending, number
            return remembered(
                result.table, key, GivenTables({}), result.clock, lambda _: self._sort(number * SORTED_AT_ONCE)
            )
        if number not in self._sorted:
            self._sorted[number] = self._sort(number * SORTED_AT_ONCE)
        return self._sorted[number]

    def _sort(self, offset: int) -> Numbers:
        """Values first, then unreadable cells, then blanks. Only row numbers are sorted, never whole rows."""
        table, total = self.result.table, len(self.selected)
        scan, count = Scan(table), min(SORTED_AT_ONCE, total - offset)
        cell = _comparable(scan, table.column(self.selection.sort))
        backwards = offset * 2 > total  # the last page is the first of the opposite order
        way, nulls = "DESC" if self.selection.descending != backwards else "ASC", "FIRST" if backwards else "LAST"
        keys = [clause(f"{{}} {way} NULLS {nulls}", part) for part in cell.key]
        among = Sql("TRUE")
        if total < table.rows:
            among = is_among(scan.row, numbers(self.selected))
        rest = clause(
            f"WHERE {{}} ORDER BY {{}}, t.r {'DESC' if backwards else 'ASC'} LIMIT {{}} OFFSET {{}}",
            among,
            listed(keys),
            count,
            total - offset - count if backwards else offset,
        )
        rows = numbers_of(duck.fetch(scan.select([scan.row], rest))[0])
        return rows[::-1] if backwards else rows


def _comparable(scan: Scan, column: Column) -> Value:
    return Value(typed_text(scan, column)) if column.undecided or column.type.items else scan.cell(column)

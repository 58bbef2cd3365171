"""A column's distinct cells, each with its number of rows. Whatever is asked of a cell is then asked once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from workbench.core.clock import Clock
from workbench.core.errors import SqlError
from workbench.core.table import Column, GivenTables, TableData
from workbench.core.types import BIGINT, BINARY, STRING
from workbench.engines import duck, run
from workbench.profiling.facts import Counted
from workbench.sources.table import typed_text
from workbench.sparksql.casts import cast
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Context
from workbench.sparksql.translate import translate_expression
from workbench.sparksql.tree import Sql, clause, expr, listed, not_null

CELL = "cell"
"""The column's name in the Spark SQL that a tally takes."""


def has_text(column: Column) -> bool:
    """Whether Spark SQL can turn it into text on DuckDB. Without that, no rule can speak of one of its values."""
    try:
        return bool(cast(Sql("cell", type=column.type), STRING))
    except SqlError:
        return False


@dataclass(frozen=True)
class Tally:
    """Blanks are left out."""

    table: TableData
    width: int
    """How many stored columns a cell takes. Its number of rows follows them."""

    @classmethod
    def of(cls, table: TableData, column: Column) -> Tally:
        return cls._kept(*cls.query(table, column))

    @staticmethod
    def query(table: TableData, column: Column, *, of_values: bool = False) -> tuple[Sql, Column, int]:
        """With the column that its cells make, and their width. Typed values become text, unless `of_values`."""
        scan = Scan(table)
        cell = scan.cell(column)
        if column.text_at is None and of_values:
            own, parts = Column(CELL, column.type, 0), [cell.sql]
        elif column.text_at is None:
            text = cell.text if has_text(column) else typed_text(scan, column)
            text = expr(STRING, "hex({})", cell.sql) if column.type == BINARY else text
            own, parts = Column(CELL, STRING, 0), [text]
        else:
            places = [at for at in (column.text_at, column.value_at) if at is not None]
            own = replace(column, name=CELL, text_at=0, value_at=1 if column.value_at is not None else None)
            parts = [scan.stored(at) for at in places]
        select = scan.select([*parts, Sql("count(*)")], clause("WHERE NOT {} GROUP BY ALL", cell.blank))
        return select, own, len(parts)

    @classmethod
    def _kept(cls, select: Sql, column: Column, width: int) -> Tally:
        storage, distinct = run.keep(select)
        return cls(TableData("", (column,), storage, distinct), width)

    def open(self) -> tuple[Scan, Sql, Sql]:
        """A scan, with each cell's text and its number of rows."""
        scan = Scan(self.table)
        return scan, scan.cell(self.table.columns[0]).text, scan.stored(self.width).as_type(BIGINT)

    def only(self, condition: str) -> Tally:
        scan, _, _ = self.open()
        return self._where(scan, translated(condition, scan))

    def unreadable(self) -> Tally:
        scan, _, _ = self.open()
        return self._where(scan, not_null(scan.cell(self.table.columns[0]).junk or Sql("NULL")))

    def _where(self, scan: Scan, test: Sql) -> Tally:
        stored = [scan.stored(at) for at in range(self.width + 1)]
        return self._kept(scan.select(stored, clause("WHERE {}", test)), self.table.columns[0], self.width)

    def count(self, conditions: Sequence[str]) -> list[int]:
        """For each, the rows for which it is true."""
        if not (self.table.rows and conditions):
            return [0] * len(conditions)
        scan, _, rows = self.open()
        sums = (clause("coalesce(sum({}) FILTER (WHERE {}), 0)", rows, translated(c, scan)) for c in conditions)
        return list(duck.fetch_rows(scan.select([listed(sums)]))[0])

    def totals(self) -> tuple[int, int, int, str | None, str | None]:
        """The rows, the cells that occur more than once, their rows, and the first and last cell by alphabet."""
        scan, text, rows = self.open()
        figures = clause(
            "coalesce(sum({0}), 0), count(*) FILTER (WHERE {0} > 1), coalesce(sum({0}) FILTER (WHERE {0} > 1), 0), "
            "min({1}), max({1})",
            rows,
            text,
        )
        return duck.fetch_rows(scan.select([figures]))[0]

    def common(self, most: int, *, least: bool = False) -> list[Counted]:
        if not self.table.rows:
            return []
        scan, text, rows = self.open()
        order = clause(f"ORDER BY 2 {'ASC' if least else 'DESC'}, 1 LIMIT {{}}", most)
        return duck.fetch_rows(scan.select([text, rows], order))

    def look_alikes(self) -> list[Counted]:
        """The cells that have the same letters and digits as another, the most common first."""
        scan, text, rows = self.open()
        bare = clause(r"regexp_replace(lower(strip_accents({})), '[^\pL\pN]+', '', 'g')", text)
        rest = clause("QUALIFY count(*) OVER (PARTITION BY {}) > 1 ORDER BY 2 DESC, 1", bare)
        return duck.fetch_rows(scan.select([text, rows], rest))

    def lengths(self) -> list[Counted]:
        scan, text, rows = self.open()
        return duck.fetch_rows(scan.select([clause("length({}), sum({})", text, rows)], Sql("GROUP BY 1 ORDER BY 1")))

    def pieces(self, template: str, longest: int) -> Iterator[pa.Table]:
        """Something made of each text up to a length, and its rows."""
        scan, text, rows = self.open()
        return duck.stream(scan.select([clause(template, text), rows], clause("WHERE length({}) <= {}", text, longest)))


def translated(text: str, scan: Scan) -> Sql:
    return translate_expression(text, scan, Context(GivenTables({}), Clock()))[0].sql

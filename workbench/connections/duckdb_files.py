"""A DuckDB database in a file."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa

from workbench.connections.databases import NO_ROWS, NewColumn, Session, Span, TableRef, TheirColumn
from workbench.connections.sql_databases import InAFile
from workbench.connections.values import with_carrier
from workbench.core import types
from workbench.core.jobs import checkpoint
from workbench.core.storage import InMemory
from workbench.engines import duck
from workbench.sparksql.tree import duckdb_type, identifier, literal

_WIDE = ("HUGEINT", "UHUGEINT", "BIGNUM")
# A process cannot open one file both for reading and for writing.
_one_at_a_time = threading.RLock()


def _quoted(*names: str) -> str:
    return ".".join(identifier(name).text for name in names)


def where(within: Span | None) -> str:
    if within is None or within == NO_ROWS:
        return " WHERE FALSE" * bool(within)
    return f" WHERE {_quoted(within[0])} BETWEEN {literal(within[1]).text} AND {literal(within[2]).text}"


class DuckSession(Session):
    default_schema, holds_lists = "main", True

    def __init__(self, file: Path, *, writing: bool) -> None:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "temp_directory": str(duck.scratch_folder() / uuid4().hex),
        }
        self.database = duckdb.connect(str(file), read_only=not writing, config=settings)
        # The file's views may be anybody's, so they get no way to other files.
        self.database.execute("SET enable_external_access = false; SET TimeZone = 'UTC'; BEGIN")
        self._catalog = self._rows("SELECT current_database()")[0][0]

    def _rows(self, query: str, *values: str) -> list[tuple[str, ...]]:
        return self.database.execute(query, values).fetchall()

    def named(self, table: TableRef) -> str:
        return _quoted(self._catalog, table.schema, table.name)

    def schemas(self) -> list[str]:
        query = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
        return [name for (name,) in self._rows(query)]

    def tables(self, schema: str) -> list[str]:
        query = "SELECT table_name FROM information_schema.tables WHERE table_catalog = ? AND table_schema = ?"
        return [name for (name,) in self._rows(query, self._catalog, schema)]

    def columns(self, table: TableRef) -> list[TheirColumn]:
        kinds = self.database.sql(f"FROM {self.named(table)}").types
        return [
            TheirColumn(name, declared, None if declared in _WIDE else duck.type_of(kind), blank == "YES", key == "PRI")
            for (name, declared, blank, key, *_), kind in zip(
                self._rows(f"DESCRIBE {self.named(table)}"), kinds, strict=True
            )
        ]

    def batches(
        self, table: TableRef, columns: Sequence[TheirColumn], within: Span | None = None, *, in_order: bool = False
    ) -> Iterator[pa.Table]:
        cells = (
            f"CAST({name} AS VARCHAR) AS {name}" if column.type in (None, types.STRING) else name
            for column in columns
            if (name := _quoted(column.name))
        )
        query = f"SELECT {', '.join(cells)} FROM {self.named(table)}{where(within)}"
        yield from map(with_carrier, duck.pieces_of(self.database.sql(query).to_arrow_reader(duck.BATCH_ROWS)))

    def new_table(self, table: TableRef, columns: Sequence[NewColumn], leaving: Callable[[str], None]) -> TableRef:
        def declared(column: NewColumn) -> str:
            kind = column.type
            if kind.is_decimal and column.roomy:
                kind = types.decimal(18 if kind.precision <= 18 else types.MAX_DIGITS, kind.scale)
            return f"{_quoted(column.name)} {duckdb_type(kind)}" + " NOT NULL" * (not column.nullable)

        self.database.execute(f"CREATE SCHEMA IF NOT EXISTS {_quoted(self._catalog, table.schema)}")
        self.database.execute(f"CREATE OR REPLACE TABLE {self.named(table)} ({', '.join(map(declared, columns))})")
        return table

    def old_table(self, table: TableRef, *, emptied: bool) -> TableRef:
        if emptied:
            self.database.execute(f"DELETE FROM {self.named(table)}")
        return table

    def mark(self, staged: TableRef) -> None:
        """DuckDB has no savepoints, but new rows get higher numbers."""
        self._last_row = self._rows(f"SELECT coalesce(max(rowid), -1) FROM {self.named(staged)}")[0][0]

    def undo(self, staged: TableRef) -> None:
        self.database.execute(f"DELETE FROM {self.named(staged)} WHERE rowid > {int(self._last_row)}")

    def insert(
        self, staged: TableRef, columns: Sequence[TheirColumn], rows: pa.Table, *, all_it_can: bool
    ) -> dict[int, str]:
        """An error would end the transaction, so the rows that would cause one are looked for first."""
        checkpoint()
        self.database.register("given", InMemory.of(rows))
        cells = [f"TRY_CAST(c{n} AS {column.declared})" for n, column in enumerate(columns)]
        cases = []
        for n, (cell, column) in enumerate(zip(cells, columns, strict=True)):
            misfit, blank = (literal(f"{column.name} {why}").text for why in (f"is {column.declared}", "is required"))
            cases.append(
                f"WHEN c{n} IS NOT NULL AND {cell} IS NULL THEN {misfit} || ', which cannot hold ' || c{n}::TEXT"
            )
            cases += [f"WHEN c{n} IS NULL THEN {blank}"] * (not column.nullable)
        judged = f"(SELECT *, CASE {' '.join(cases)} END AS why FROM given)"
        refused = {int(row): why for row, why in self._rows(f"SELECT r, why FROM {judged} WHERE why IS NOT NULL")}
        has_key = self._rows(
            "SELECT 1 FROM duckdb_constraints() WHERE schema_name = ? AND table_name = ? "
            "AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')",
            staged.schema,
            staged.name,
        )
        self.database.execute(
            f"INSERT {'OR IGNORE' if all_it_can and has_key else ''} INTO {self.named(staged)} "
            f"({', '.join(_quoted(column.name) for column in columns)}) "
            f"SELECT {', '.join(cells)} FROM {f'{judged} WHERE why IS NULL' if refused else 'given'}"
        )
        return refused

    def publish(self, staged: TableRef, table: TableRef, *, verify: bool) -> None:
        pass

    def commit(self) -> None:
        self.database.execute("COMMIT")


class DuckDb(InAFile):
    """A DuckDB file. It cannot be read while another program has it open for writing."""

    kind, title = "duckdb", "DuckDB file"
    example = "path: /data/shop.duckdb"

    @contextmanager
    def session(self, *, writing: bool = False) -> Iterator[Session]:
        with _one_at_a_time, self.there(writing):
            session = DuckSession(self.file, writing=writing)
            with session.database:
                yield session

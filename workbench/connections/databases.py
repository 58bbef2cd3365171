"""Connections that hold tables, and the one transaction in which they are read or written."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

import pyarrow as pa

from workbench.connections.connection import Connection
from workbench.core.errors import ConnectError, suggestion
from workbench.core.types import Type

MODES = {
    "create": "a new table",
    "replace": "a new table, in place of any of that name",
    "append": "more rows",
    "refill": "new rows in place of the old, keeping the table's types, indexes and grants",
}
Span = tuple[str, int | date, int | date]
"""A column, with its least and its greatest value."""
NO_ROWS: Span = ("", 1, 0)


@dataclass(frozen=True)
class TableRef:
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}{'/' if '.' in self.schema else '.'}{self.name}"


@dataclass(frozen=True)
class TheirColumn:
    name: str
    declared: str
    """Its type, in the database's own words."""
    type: Type | None
    """None where only the cells can tell, as for a number of any size. They are then read as a file's text is."""
    nullable: bool = True
    in_key: bool = False


@dataclass(frozen=True)
class NewColumn:
    name: str
    type: Type
    nullable: bool
    roomy: bool
    """Whether its type was only what a file's cells needed, so that the next file's may need more digits."""


class Session:
    """Nothing that it writes is seen by others, or outlives its process, before `commit`."""

    default_schema: str
    holds_lists: ClassVar[bool] = False

    def schemas(self) -> list[str]:
        raise NotImplementedError

    def tables(self, schema: str) -> list[str]:
        raise NotImplementedError

    def columns(self, table: TableRef) -> list[TheirColumn]:
        raise NotImplementedError

    def batches(
        self, table: TableRef, columns: Sequence[TheirColumn], within: Span | None = None, *, in_order: bool = False
    ) -> Iterator[pa.Table]:
        """At least one. A cell that does not fit its column's type is blank, with its text in DQ_Unreadable."""
        raise NotImplementedError

    def new_table(self, table: TableRef, columns: Sequence[NewColumn], leaving: Callable[[str], None]) -> TableRef:
        """Stages a table, for `publish`. `leaving` is told of anything that a rollback would not remove."""
        raise NotImplementedError

    def old_table(self, table: TableRef, *, emptied: bool) -> TableRef:
        """Where to put the rows that are meant for a table that is there."""
        raise NotImplementedError

    def mark(self, staged: TableRef) -> None:
        """Notes the state that `undo` returns to."""
        raise NotImplementedError

    def undo(self, staged: TableRef) -> None:
        raise NotImplementedError

    def insert(
        self, staged: TableRef, columns: Sequence[TheirColumn], rows: pa.Table, *, all_it_can: bool
    ) -> dict[int, str]:
        """Gives the places of the rows that it refuses, with its reasons: all of them, or only the first."""
        raise NotImplementedError

    def respelt(self, column: TheirColumn, texts: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        """As the column's type writes the same values, where it is no text: JSON with spaces, a UUID in lower case."""
        import pyarrow.compute as pc

        return pc.utf8_lower(texts) if column.declared.upper() in ("UUID", "UNIQUEIDENTIFIER") else texts

    def publish(self, staged: TableRef, table: TableRef, *, verify: bool) -> None:
        raise NotImplementedError

    def commit(self) -> None:
        raise NotImplementedError

    def discard(self, left: str) -> None:
        """Removes what `leaving` was told of."""

    def find(self, path: str) -> tuple[TableRef, bool]:
        """The table that `schema.table` means, and whether it is there. Letter case counts only where it must."""
        schemas = self.schemas()
        for fold in (str, str.lower):
            for schema in sorted(schemas, key=len, reverse=True):
                if fold(path).startswith((f"{fold(schema)}.", f"{fold(schema)}/")):
                    return self._in(schema, path[len(schema) + 1 :])
        schema, dot, name = path.replace("/", ".", 1).partition(".")
        return self._in(schema, name) if dot else self._in(self.default_schema, path)

    def _in(self, schema: str, name: str) -> tuple[TableRef, bool]:
        if not (schema and name.strip()):
            raise ConnectError("Name a table after the connection, as in warehouse://sales.orders.")
        known = self.tables(schema) if schema in self.schemas() else []
        alike = [table for table in known if table.lower() == name.lower()]
        name = alike[0] if len(alike) == 1 else name
        return TableRef(schema, name), name in known

    def existing(self, path: str, connection: str) -> TableRef:
        table, is_there = self.find(path)
        if not is_there:
            known = table.schema in self.schemas()
            word, options = (table.name, self.tables(table.schema)) if known else (table.schema, self.schemas())
            hint = suggestion(word, options, listed=f"{table.schema} has" if known else "Its schemas are")
            raise ConnectError(f"{connection} has no {f'table {table}' if known else f'schema {word}'}.{hint}")
        return table


class Database(Connection):
    def joins_transaction(self, *, makes_table: bool) -> bool:
        """Whether a write can share one with the run's other writes to this connection."""
        return True

    @property
    def is_there(self) -> bool:
        """False for a file or a folder that the first write will make."""
        return True

    def session(self, *, writing: bool = False) -> AbstractContextManager[Session]:
        raise NotImplementedError

    def address(self, table: TableRef) -> str:
        """The same however the table is reached."""
        raise NotImplementedError

    def root(self) -> str:
        return self.address(TableRef("", "")).rstrip("./#")

    def schemas(self) -> list[str]:
        with self.doing(f"open {self.name}"), self.session() as session:
            return sorted(session.schemas())

    def tables(self, schema: str) -> dict[str, str]:
        with self.doing(f"list {schema} in {self.name}"), self.session() as session:
            if schema not in (schemas := session.schemas()):
                raise ConnectError(f"{self.name} has no schema {schema}.{suggestion(schema, schemas, listed='It has')}")
            return {name: str(TableRef(schema, name)) for name in sorted(session.tables(schema))}

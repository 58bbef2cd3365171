"""Delta tables, in a folder or in an object store."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from workbench.connections.databases import Database, NewColumn, Session, Span, TableRef, TheirColumn
from workbench.connections.duckdb_files import DuckSession, where
from workbench.connections.stores import Folder, Store, joined
from workbench.connections.values import with_carrier
from workbench.core import types
from workbench.core.errors import ConnectError, UnverifiedError
from workbench.core.formats import DELTA_LOG, is_hidden
from workbench.core.kinds import Text
from workbench.core.secrets import Address
from workbench.core.storage import InMemory
from workbench.engines import duck, spool
from workbench.sparksql.tree import identifier

TOP = "main"
"""The schema of the tables that lie directly in the connection's folder."""


class Delta(Database):
    """A folder of Delta tables, each in a folder for its schema. Those directly in it have the schema main."""

    kind, title, extra, modules = "delta", "Delta tables", "delta", ("deltalake",)
    example = "path: /data/lakehouse"
    path = Address(doc="The folder: on this machine, or in the store.")
    store = Text(label="In the connection", doc="The S3 or Azure connection that holds it, if any.")
    _store: Store | None = None

    @classmethod
    def in_store(cls, store: Store, folder: str) -> Delta:
        made = cls(name=str(store.name), path=folder)
        made._store = store
        return made

    @property
    def files(self) -> Store:
        return self._store or Folder(name=str(self.name), path=str(self.full_path(self.path)))

    def folder(self, *names: str) -> str:
        return joined(self.path if self._store else "", *names)

    def place(self, table: TableRef) -> str:
        if any(set(name) & set("/\\") or is_hidden(name) for name in (table.schema, table.name)):
            raise ConnectError(f"{table} cannot be the name of a Delta table. Use letters, digits and _.")
        return self.folder(table.schema * (table.schema != TOP), table.name)

    def address(self, table: TableRef) -> str:
        return self.files.address(self.place(table))

    @property
    def is_there(self) -> bool:
        return (root := self.files.local(self.folder())) is None or root.exists()

    def joins_transaction(self, *, makes_table: bool) -> bool:
        return False

    def secrets(self) -> list[str]:
        return self.files.secrets()

    def stamp(self, path: str) -> str:
        with self.doing(f"read {path}"), self.session() as session:
            table, is_there = session.find(path)
        return self.files.stamp(joined(self.place(table), DELTA_LOG)) if is_there else ""

    @contextmanager
    def session(self, *, writing: bool = False) -> Iterator[Session]:
        with ExitStack() as stack:
            if writing and (root := self.files.local(self.folder())):
                root.mkdir(parents=True, exist_ok=True)
            yield DeltaSession(self, stack)


class DeltaSession(Session):
    """A Delta write commits at once. So the rows are staged in a DuckDB table of the same types, and verified there.

    After the commit they are read back once more, and the table is restored if they differ.
    """

    default_schema, holds_lists = TOP, True

    def __init__(self, lake: Delta, stack: ExitStack) -> None:
        self._lake, self._stack = lake, stack
        self._stage: DuckSession | None = None
        self._mode, self._verify = "overwrite", True
        self._within: Span | None = None

    def _folders(self, *names: str) -> dict[str, bool]:
        """Each with whether it is a table."""
        files, folder = self._lake.files, self._lake.folder
        found = (name for name, is_folder in files.children(folder(*names)).items() if is_folder)
        return {name: DELTA_LOG in files.children(folder(*names, name)) for name in found if not is_hidden(name)}

    def schemas(self) -> list[str]:
        return list(dict.fromkeys(TOP if is_table else name for name, is_table in self._folders().items()))

    def tables(self, schema: str) -> list[str]:
        return [name for name, is_table in self._folders(*[schema] * (schema != TOP)).items() if is_table]

    def _open(self, table: TableRef, version: int | None = None) -> Any:
        from deltalake import DeltaTable

        return DeltaTable(self._lake.address(table), version, self._lake.files.delta_options())

    def columns(self, table: TableRef) -> list[TheirColumn]:
        return self._stage.columns(table) if self._stage else _columns(self._open(table))

    def batches(
        self, table: TableRef, columns: Sequence[TheirColumn], within: Span | None = None, *, in_order: bool = False
    ) -> Iterator[pa.Table]:
        if self._stage:
            self._within = within
            return self._stage.batches(table, columns, within)
        return map(with_carrier, _rows(self._open(table), [column.name for column in columns], within))

    def _staged(self, columns: Iterable[NewColumn]) -> TableRef:
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(dir=duck.scratch_folder()))
        self._stage = DuckSession(Path(folder, "staged.duckdb"), writing=True)
        self._stack.enter_context(self._stage.database)
        return self._stage.new_table(TableRef(TOP, "staged"), list(columns), lambda name: None)

    def new_table(self, table: TableRef, columns: Sequence[NewColumn], leaving: Callable[[str], None]) -> TableRef:
        self._lake.place(table)
        self._mode = "replace"
        lacking = (types.TIME.name, "interval", "months")
        return self._staged(replace(c, type=types.STRING) if c.type.name in lacking else c for c in columns)

    def old_table(self, table: TableRef, *, emptied: bool) -> TableRef:
        self._mode = "overwrite" if emptied else "append"
        theirs = _columns(self._open(table))
        return self._staged(NewColumn(c.name, c.type or types.STRING, c.nullable, False) for c in theirs)

    def mark(self, staged: TableRef) -> None:
        assert self._stage
        self._stage.mark(staged)

    def undo(self, staged: TableRef) -> None:
        assert self._stage
        self._stage.undo(staged)

    def insert(
        self, staged: TableRef, columns: Sequence[TheirColumn], rows: pa.Table, *, all_it_can: bool
    ) -> dict[int, str]:
        assert self._stage
        return self._stage.insert(staged, columns, rows, all_it_can=all_it_can)

    def publish(self, staged: TableRef, table: TableRef, *, verify: bool) -> None:
        self._tables, self._verify = (staged, table), verify

    def commit(self) -> None:
        from deltalake import write_deltalake

        assert self._stage
        (staged, table), stage = self._tables, self._stage
        columns = stage.columns(staged)
        names = [column.name for column in columns]

        def rows() -> Iterator[pa.Table]:
            return duck.pieces_of(stage.database.sql(f"FROM {stage.named(staged)}").to_arrow_reader(duck.BATCH_ROWS))

        first = next(pieces := rows())
        schema = pa.schema([field.with_nullable(c.nullable) for field, c in zip(first.schema, columns, strict=True)])
        batches = (batch for piece in chain([first], pieces) for batch in piece.cast(schema).to_batches())
        write: Any = write_deltalake
        write(
            self._lake.address(table),
            pa.RecordBatchReader.from_batches(schema, batches),
            mode="append" if self._mode == "append" else "overwrite",
            schema_mode="overwrite" if self._mode == "replace" else None,
            storage_options=self._lake.files.delta_options(),
        )
        if self._verify:
            now = self._open(table)
            old = _rows(self._open(table, now.version() - 1), names, self._within) if self._mode == "append" else ()
            if spool.checksum(_rows(now, names, self._within)) != spool.checksum(chain(old, rows())):
                now.restore(now.version() - 1) if now.version() else now.delete()
                raise UnverifiedError


def _columns(table: Any) -> list[TheirColumn]:
    fields = table.schema().fields
    kinds = duck.stored_types(InMemory.of(pa.schema(table.schema().to_arrow()).empty_table()))
    return [
        TheirColumn(field.name, field.type.type, kind, field.nullable)
        for field, kind in zip(fields, kinds, strict=True)
    ]


def _rows(table: Any, names: list[str], within: Span | None = None) -> Iterator[pa.Table]:
    """By a query, since the other ways of reading refuse tables with deletion vectors."""
    from deltalake import QueryBuilder

    query = f"SELECT {', '.join(identifier(name).text for name in names)} FROM t{where(within)}"
    reader = pa.RecordBatchReader.from_stream(QueryBuilder().register("t", table).execute(query))
    schema = pa.schema(table.schema().to_arrow())
    plain = pa.schema([schema.field(name).with_nullable(True) for name in names])
    return (piece.cast(plain) for piece in duck.pieces_of(reader))

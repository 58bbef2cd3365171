"""A transaction on a SQL database, through SQLAlchemy. Each dialect's class says only how it differs."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar
from uuid import uuid4

import pyarrow as pa

from workbench.connections import values
from workbench.connections.databases import NO_ROWS, Database, NewColumn, Session, Span, TableRef, TheirColumn
from workbench.core import types
from workbench.core.errors import ConnectError, suggestion
from workbench.core.jobs import checkpoint
from workbench.core.storage import InMemory
from workbench.core.types import Type
from workbench.engines import duck
from workbench.sparksql.tree import Sql, clause, listed, source

if TYPE_CHECKING:
    import sqlalchemy

BATCH_CELLS = 500_000
_TYPES: dict[str, Type | None] = {
    "BOOL|BOOLEAN|BIT": types.BOOLEAN,
    "BIGINT.* UNSIGNED.*": types.decimal(20, 0),
    r"BIGINT.*|INT(EGER)?\b.* UNSIGNED.*": types.BIGINT,
    r"(MEDIUM)?INT(EGER)?\b.*|SMALLINT.* UNSIGNED.*": types.INT,
    "(SMALL|TINY)INT.*|YEAR.*": types.SMALLINT,
    "NUMERIC.*|DECIMAL.*|(SMALL)?MONEY": None,
    "REAL": types.FLOAT,
    "DOUBLE.*|FLOAT.*": types.DOUBLE,
    "DATE": types.DATE,
    "TIMESTAMP.* WITH TIME ZONE|TIMESTAMPTZ|DATETIMEOFFSET.*": types.TIMESTAMP_TZ,
    "TIMESTAMP.*|(SMALL)?DATETIME.*": types.TIMESTAMP,
    r"TIME\b(?!.* WITH TIME ZONE).*": types.TIME,
    "BYTEA|.*BLOB|(VAR)?BINARY.*|IMAGE": types.BINARY,
}
_DECLARED = {
    "boolean": "BOOLEAN", "tinyint": "SMALLINT", "smallint": "SMALLINT", "int": "INTEGER", "bigint": "BIGINT",
    "float": "REAL", "double": "DOUBLE PRECISION", "date": "DATE", "time": "TIME", "timestamp": "TIMESTAMP",
    "timestamp_tz": "TIMESTAMP WITH TIME ZONE", "binary": "BLOB", "string": "TEXT",
}  # fmt: skip


class SqlSession(Session):
    their_types: ClassVar[dict[str, Type | None]] = {}
    """Patterns of its own declared types, which come before the usual ones."""
    our_types: ClassVar[dict[str, str]] = {}
    system_schemas: ClassVar[str] = "information_schema"
    placeholder: ClassVar[str] = "%s"
    utc_suffix: ClassVar[str] = "+00:00"
    longest_name: ClassVar[int] = 1_000
    """In bytes. PostgreSQL would cut a longer one without a word."""
    table_options: ClassVar[str] = ""
    cascade_query: ClassVar[str] = ""
    partition_query: ClassVar[str] = ""
    """Given a schema and a table, these name one that a delete would reach, and one that it shares rows with."""

    def __init__(self, database: Database, connection: sqlalchemy.Connection) -> None:
        self.database, self.connection = database, connection
        self.default_schema = connection.dialect.default_schema_name or ""
        self.quote = connection.dialect.identifier_preparer.quote_identifier
        self.schemas = cache(self.schemas)  # type: ignore[method-assign]

    def _inspect(self) -> sqlalchemy.Inspector:
        """Anew each time, since it remembers its answers."""
        import sqlalchemy

        return sqlalchemy.inspect(self.connection)

    def begin(self, writing: bool) -> None:
        """Makes the settings on which exact values depend."""

    def run(self, statement: str) -> sqlalchemy.CursorResult[Any]:
        return self.connection.exec_driver_sql(statement)

    def named(self, table: TableRef) -> str:
        return f"{self.quote(table.schema)}.{self.quote(table.name)}"

    def schemas(self) -> list[str]:
        return [
            name for name in self._inspect().get_schema_names() if not re.fullmatch(self.system_schemas, name, re.I)
        ]

    def tables(self, schema: str) -> list[str]:
        inspector = self._inspect()
        names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        return [name for name in names if not re.fullmatch("workbench_[0-9a-f]{32}(_old)?", name)]

    def declared_columns(self, table: TableRef) -> Iterator[tuple[str, str, bool, bool]]:
        """Each one's name and type, whether it may be blank, and whether it is part of the key."""
        inspector = self._inspect()
        with warnings.catch_warnings(action="ignore"):  # of types that SQLAlchemy does not know, which come as text
            found = inspector.get_columns(table.name, table.schema)
            key = inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]
        for column in found:
            kind = column["type"]
            declared = "" if type(kind).__name__ == "NullType" else kind.compile(self.connection.dialect)
            yield (
                column["name"],
                re.sub(" (COLLATE|CHARACTER SET) .*", "", declared),
                column["nullable"],
                column["name"] in key,
            )

    def columns(self, table: TableRef) -> list[TheirColumn]:
        return [
            TheirColumn(name, declared, self.type_of(declared.upper()), nullable, in_key)
            for name, declared, nullable, in_key in self.declared_columns(table)
        ]

    def type_of(self, declared: str) -> Type | None:
        """Whatever has no counterpart, such as a UUID, JSON or an array, is text."""
        if exact := re.fullmatch(r"(?:NUMERIC|DECIMAL)\w* ?\((\d+)(?:, ?(\d+))?\)[ A-Z]*", declared):
            digits, places = int(exact[1]), int(exact[2] or 0)
            return types.decimal(digits, places) if places <= digits <= types.MAX_DIGITS else None
        known = [*self.their_types.items(), *_TYPES.items()]
        return next((kind for pattern, kind in known if re.fullmatch(pattern, declared)), types.STRING)

    def declared(self, column: NewColumn) -> str:
        kind = column.type
        if kind.is_decimal:
            return f"NUMERIC({types.MAX_DIGITS if column.roomy else kind.precision}, {kind.scale})"
        return (_DECLARED | self.our_types)[kind.name]

    def selected(self, column: TheirColumn) -> str:
        return self.quote(column.name)

    def select(self, table: TableRef, columns: Sequence[TheirColumn], within: Span | None, in_order: bool) -> str:
        query = f"{', '.join(map(self.selected, columns))} FROM {self.named(table)} AS t"
        if within == NO_ROWS:
            return f"{query} WHERE 1 = 0"
        if within:
            low, high = (end if isinstance(end, int) else f"'{end.isoformat()}'" for end in within[1:])
            query += f" WHERE t.{self.quote(within[0])} BETWEEN {low} AND {high}"
        key = [f"t.{self.quote(column.name)}" for column in columns if column.in_key and in_order]
        return query + f" ORDER BY {', '.join(key)}" * bool(key)

    def batches(
        self, table: TableRef, columns: Sequence[TheirColumn], within: Span | None = None, *, in_order: bool = False
    ) -> Iterator[pa.Table]:
        size = BATCH_CELLS // len(columns) + 1
        for arrays in self.fetch(self.select(table, columns, within, in_order), columns, size):
            checkpoint()
            yield values.typed(arrays, columns)

    def fetch(self, select: str, columns: Sequence[TheirColumn], size: int) -> Iterator[list[pa.Array]]:
        with self.connection.exec_driver_sql(f"SELECT {select}", execution_options={"stream_results": True}) as found:
            while True:
                rows = found.fetchmany(size)
                cells = zip(*rows, strict=True) if rows else [()] * len(columns)
                yield [values.from_python(some, column.type) for some, column in zip(cells, columns, strict=True)]
                if len(rows) < size:
                    return

    def new_table(self, table: TableRef, columns: Sequence[NewColumn], leaving: Callable[[str], None]) -> TableRef:
        if table.schema not in self.schemas():
            hint = suggestion(table.schema, self.schemas(), listed="Its schemas are")
            raise ConnectError(f"{self.database.name} has no schema {table.schema}.{hint}")
        for name in (table.name, *(column.name for column in columns)):
            if len(name.encode()) > (longest := self.longest_name):
                raise ConnectError(f"The name {name} is longer than {self.database.title} allows, {longest} bytes.")
        if table.name in self._inspect().get_view_names(table.schema) or self._ask(self.partition_query, table):
            raise ConnectError(
                f"{table} is a view, or has to do with partitions, so a new table cannot take its place. Use the mode "
                "refill."
            )
        staged = TableRef(table.schema, f"workbench_{uuid4().hex}")
        if not self.database.joins_transaction(makes_table=True):
            leaving(self.named(staged))
        parts = (f"{self.quote(c.name)} {self.declared(c)} {'NULL' if c.nullable else 'NOT NULL'}" for c in columns)
        self.run(f"CREATE TABLE {self.named(staged)} ({', '.join(parts)}) {self.table_options}")
        return staged

    def old_table(self, table: TableRef, *, emptied: bool) -> TableRef:
        if emptied and (other := self._ask(self.cascade_query, table)):
            raise ConnectError(f"Emptying {table} would also delete or change rows of {other}, which refers to it.")
        if emptied:
            self.run(f"DELETE FROM {self.named(table)}")
        return table

    def _ask(self, query: str, table: TableRef) -> Any:
        return query and self.connection.exec_driver_sql(query, (table.schema, table.name)).scalar()

    def mark(self, staged: TableRef) -> None:
        self._mark = self.connection.begin_nested()

    def undo(self, staged: TableRef) -> None:
        self._mark.rollback()

    def insert(
        self, staged: TableRef, columns: Sequence[TheirColumn], rows: pa.Table, *, all_it_can: bool
    ) -> dict[int, str]:
        """A batch that is refused is halved until the rows at fault stand alone."""
        rows, refused = self._for_the_wire(rows, columns), dict[int, str]()
        into = f"{self.named(staged)} ({', '.join(self.quote(column.name) for column in columns)})"
        size = BATCH_CELLS // len(columns) + 1
        waiting = [(start, min(size, rows.num_rows - start)) for start in reversed(range(0, rows.num_rows, size))]
        while waiting and (all_it_can or not refused):
            checkpoint()
            start, count = waiting.pop()
            try:
                with self.connection.begin_nested():
                    self.send(into, rows.slice(start, count))
            except Exception as error:
                if not self.is_about_a_row(getattr(error, "orig", None) or error):
                    raise
                if count == 1:
                    refused[start] = self.database.reason(error)
                else:
                    waiting += [(start + count // 2, count - count // 2), (start, count // 2)]
        return refused

    def send(self, into: str, rows: pa.Table) -> None:
        marks = ", ".join([self.placeholder] * rows.num_columns)
        cells = list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
        self.connection.exec_driver_sql(f"INSERT INTO {into} VALUES ({marks})", cells)

    def is_about_a_row(self, error: BaseException) -> bool:
        return any(kind.__name__ in ("DataError", "IntegrityError") for kind in type(error).__mro__)

    def _for_the_wire(self, rows: pa.Table, columns: Sequence[TheirColumn]) -> pa.Table:
        """Decimals and times travel as text, which is exact, and quicker than Python's objects for them."""
        stored = InMemory.of(rows)
        kinds = duck.stored_types(stored)
        cells = (Sql(self.on_the_wire(f"c{n}", kinds[n], theirs)) for n, theirs in enumerate(columns))
        return duck.fetch(clause("SELECT {} FROM {}", listed(cells), source(stored)))

    def on_the_wire(self, cell: str, kind: Type, theirs: TheirColumn) -> str:
        text, wanted = f"CAST({cell} AS VARCHAR)", theirs.type or types.STRING
        if kind == types.BOOLEAN:
            return f"CAST({cell} AS TINYINT)"
        if kind == types.FLOAT:  # by way of its text, since a float's 0.1 is not a double's
            return f"CAST({text} AS DOUBLE)"
        if kind.is_decimal and wanted.is_integer:
            return rf"regexp_replace({text}, '\.0+$', '')"
        if kind.is_temporal and wanted == types.TIMESTAMP_TZ:
            moment = text if kind == types.TIMESTAMP else f"CAST(CAST({cell} AS TIMESTAMP) AS VARCHAR)"
            return f"{moment} || '{self.utc_suffix}'"
        if kind.is_temporal and wanted == types.DATE:
            return rf"regexp_replace({text}, ' 00:00:00(\+00)?$', '')"
        if kind == types.TIMESTAMP_TZ:
            return f"CAST(CAST({cell} AS TIMESTAMP) AS VARCHAR)"
        return text if kind.is_decimal or kind.is_temporal or kind == types.TIME else cell

    def publish(self, staged: TableRef, table: TableRef, *, verify: bool) -> None:
        if staged != table:
            self.run(f"DROP TABLE IF EXISTS {self.named(table)}")
            self.rename(staged, table)

    def rename(self, staged: TableRef, table: TableRef) -> None:
        self.run(f"ALTER TABLE {self.named(staged)} RENAME TO {self.quote(table.name)}")

    def commit(self) -> None:
        self.connection.commit()

"""How each SQL database differs from the others."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv

from workbench.connections.databases import NewColumn, TableRef, TheirColumn
from workbench.connections.sql_session import SqlSession
from workbench.core import types
from workbench.core.errors import ConnectError
from workbench.core.types import Type


class PostgreSqlSession(SqlSession):
    """Rows go both ways by COPY, which is several times quicker than row by row."""

    their_types = {r".*\[\]": types.STRING, r"BIT\b.*": types.STRING}
    our_types = {"binary": "BYTEA"}
    longest_name = 63
    _TABLE = "to_regclass(quote_ident(%s) || '.' || quote_ident(%s))"
    cascade_query = (
        f"SELECT conrelid::regclass::text FROM pg_constraint WHERE confrelid = {_TABLE} AND conrelid <> confrelid AND "
        "confdeltype IN ('c', 'n', 'd')"
    )
    partition_query = f"SELECT inhparent::regclass::text FROM pg_inherits WHERE {_TABLE} IN (inhrelid, inhparent)"

    def begin(self, writing: bool) -> None:
        self.run("SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL extra_float_digits = 3")
        if not writing:
            self.run("SET TRANSACTION READ ONLY")

    def tables(self, schema: str) -> list[str]:
        return [*super().tables(schema), *self._inspect().get_materialized_view_names(schema)]

    def selected(self, column: TheirColumn) -> str:
        name = self.quote(column.name)
        if column.type == types.BINARY:
            return f"encode({name}, 'hex')"
        casts = {"BOOLEAN": "::int", "MONEY": "::numeric", "CHAR": "::text"}  # the last takes the padding off
        return name + casts.get(column.declared.partition("(")[0] * ("[" not in column.declared), "")

    def _copy(self, statement: str) -> Any:
        driver: Any = self.connection.connection
        return driver.cursor().copy(f"COPY {statement.replace('%%', '%')} (FORMAT csv)")  # it takes no parameters

    def fetch(self, select: str, columns: Sequence[TheirColumn], size: int) -> Iterator[list[pa.Array]]:
        names = list(map(str, range(len(columns) + 1)))
        parse = csv.ParseOptions(newlines_in_values=True)
        convert = csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        # The first column keeps a row of one blank from being an empty line.
        with self._copy(f"(SELECT 0, {select}) TO STDOUT") as copy:
            lines = iter(copy)
            while True:
                data = b"".join([",".join(names).encode(), b"\n", *islice(lines, size)])
                found = csv.read_csv(pa.py_buffer(data), csv.ReadOptions(block_size=len(data) + 1), parse, convert)
                yield [column.combine_chunks() for column in found.columns[1:]]
                if found.num_rows < size:
                    return

    def on_the_wire(self, cell: str, kind: Type, theirs: TheirColumn) -> str:
        return rf"'\x' || hex({cell})" if kind == types.BINARY else super().on_the_wire(cell, kind, theirs)

    def respelt(self, column: TheirColumn, texts: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        if not re.fullmatch(r"JSONB|UUID|INET|CIDR|MACADDR8?|INTERVAL|[A-Z ]+\[\]", column.declared):
            return texts
        query = f"SELECT nullif(format('%%s', x::{column.declared}), '') FROM unnest(%s::text[]) AS x"
        return pa.array(self.connection.exec_driver_sql(query, (texts.to_pylist(),)).scalars().all(), pa.string())

    def send(self, into: str, rows: pa.Table) -> None:
        csv.write_csv(rows, data := io.BytesIO(), csv.WriteOptions(include_header=False))
        with self._copy(f"{into} FROM STDIN") as copy:
            copy.write(data.getbuffer())


class MySqlSession(SqlSession):
    their_types = {"TIMESTAMP.*": types.TIMESTAMP_TZ, r"FLOAT\b.*": types.FLOAT, r"BIT\b.*": types.decimal(20, 0)}
    our_types = {
        "float": "FLOAT", "time": "TIME(6)", "timestamp": "DATETIME(6)", "binary": "LONGBLOB",
        "timestamp_tz": "DATETIME(6)",  # in UTC; its TIMESTAMP ends in 2038
        "string": "LONGTEXT CHARACTER SET utf8mb4",
    }  # fmt: skip
    system_schemas = "information_schema|performance_schema|mysql|sys"
    utc_suffix, longest_name, table_options = "", 64, "ENGINE = InnoDB"
    cascade_query = (
        "SELECT table_name FROM information_schema.referential_constraints WHERE unique_constraint_schema = %s "
        "AND referenced_table_name = %s AND table_name <> referenced_table_name AND delete_rule NOT IN ('RESTRICT', "
        "'NO ACTION')"
    )
    # Cut data, a wrong value, a failed check, and a trigger's own refusal.
    _ROW_CODES = (1265, 1292, 1366, 1367, 1644, 3140, 3819, 4025)

    def begin(self, writing: bool) -> None:
        self.run("SET time_zone = '+00:00', sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES')")

    def declared_columns(self, table: TableRef) -> Iterator[tuple[str, str, bool, bool]]:
        query = (
            "SELECT column_name, upper(column_type), is_nullable = 'YES', column_key = 'PRI' "
            "FROM information_schema.columns WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position"
        )
        for name, declared, nullable, in_key in self.connection.exec_driver_sql(query, (table.schema, table.name)):
            yield name, declared, bool(nullable), bool(in_key)

    def selected(self, column: TheirColumn) -> str:
        """As text where the driver's own conversion is slow, or loses digits."""
        name, kind = self.quote(column.name), column.type
        if kind == types.FLOAT:
            return f"{name} + 0e0"
        if kind == types.TIMESTAMP_TZ:
            return f"concat({name}, 'Z')"
        if kind is None or kind.is_decimal or kind.is_temporal or kind == types.TIME:
            return f"CAST({name}{' + 0' * column.declared.startswith('BIT')} AS CHAR)"
        return name

    def on_the_wire(self, cell: str, kind: Type, theirs: TheirColumn) -> str:
        is_bits = theirs.declared.startswith("BIT") and kind.is_decimal  # to which text would be its characters' bits
        return f"TRY_CAST({cell} AS UBIGINT)" if is_bits else super().on_the_wire(cell, kind, theirs)

    def is_about_a_row(self, error: BaseException) -> bool:
        code = error.args[0] if error.args else 0
        return super().is_about_a_row(error) or code in self._ROW_CODES or "can not be used with MySQL" in str(code)

    def old_table(self, table: TableRef, *, emptied: bool) -> TableRef:
        query = (
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine) "
            "WHERE table_schema = %s AND table_name = %s AND transactions <> 'YES'"
        )
        if engine := self._ask(query, table):
            raise ConnectError(f"{table} is kept by {engine}, which cannot undo a failed write. Convert it to InnoDB.")
        return super().old_table(table, emptied=emptied)

    def publish(self, staged: TableRef, table: TableRef, *, verify: bool) -> None:
        self._renames = (self.named(staged), self.named(table), table.name in self.tables(table.schema))

    def commit(self) -> None:
        """A rename commits by itself, so it waits until now. One statement swaps both tables."""
        staged, table, is_there = self._renames
        super().commit()
        if staged != table:
            self.run(f"RENAME TABLE {f'{table} TO {self._old(staged)}, ' * is_there}{staged} TO {table}")
            try:
                self.run(f"DROP TABLE IF EXISTS {self._old(staged)}")
            except Exception:  # other tables refer to it
                self.run(f"RENAME TABLE {table} TO {staged}, {self._old(staged)} TO {table}")
                raise

    def _old(self, staged: str) -> str:
        return f"{staged[:-1]}_old`"

    def discard(self, left: str) -> None:
        if re.fullmatch(r"`([^`]|``)+`\.`workbench_[0-9a-f]{32}`", left):
            self.run(f"DROP TABLE IF EXISTS {left}, {self._old(left)}")


class SqlServerSession(SqlSession):
    their_types = {"TIMESTAMP|ROWVERSION": types.BINARY}
    our_types = {
        "boolean": "BIT", "timestamp": "DATETIME2(6)", "timestamp_tz": "DATETIMEOFFSET(6)", "time": "TIME(6)",
        "binary": "VARBINARY(MAX)", "string": "NVARCHAR(MAX)",
    }  # fmt: skip
    system_schemas, longest_name = r"information_schema|sys|guest|db_\w+", 128
    cascade_query = (
        "SELECT object_name(parent_object_id) FROM sys.foreign_keys WHERE delete_referential_action <> 0 "
        "AND referenced_object_id = object_id(quotename(%s) + '.' + quotename(%s)) AND parent_object_id <> "
        "referenced_object_id"
    )

    def rename(self, staged: TableRef, table: TableRef) -> None:
        self.connection.exec_driver_sql("EXEC sp_rename %s, %s", (self.named(staged), table.name))


class SqliteSession(SqlSession):
    """Any cell may hold anything, whatever its column is declared as."""

    their_types = {".*INT.*": types.BIGINT, "REAL": types.DOUBLE, "|ANY": None}
    our_types = {"float": "DOUBLE", "double": "DOUBLE"}
    placeholder, system_schemas = "?", "temp"
    _EXACT_DIGITS = 15

    def begin(self, writing: bool) -> None:
        self.run("PRAGMA legacy_alter_table = ON" if writing else "PRAGMA query_only = ON")  # views keep their names
        self.run("BEGIN IMMEDIATE" if writing else "BEGIN")

    def declared_columns(self, table: TableRef) -> Iterator[tuple[str, str, bool, bool]]:
        query = 'SELECT name, type, NOT "notnull", pk > 0 FROM pragma_table_xinfo(?) WHERE hidden <> 1'
        found = self.connection.exec_driver_sql(query, (table.name,)).all()
        is_row_id = [declared.upper() for _, declared, _, in_key in found if in_key] == ["INTEGER"]
        for name, declared, nullable, in_key in found:
            yield name, declared, bool(nullable and not (in_key and is_row_id)), bool(in_key)

    def declared(self, column: NewColumn) -> str:
        """SQLite keeps a number as a double. One with more digits than that holds is kept as text."""
        kind = column.type
        if kind.is_decimal and kind.precision <= self._EXACT_DIGITS:
            return f"NUMERIC({self._EXACT_DIGITS if column.roomy else kind.precision}, {kind.scale})"
        return super().declared(column).replace("NUMERIC", "DECIMAL_TEXT")


SESSIONS: dict[str, type[SqlSession]] = {
    "postgresql": PostgreSqlSession,
    "mysql": MySqlSession,
    "sqlserver": SqlServerSession,
    "sqlite": SqliteSession,
}

"""Runs queries on DuckDB, in memory, able to open only the files that a query's own tree names."""

import atexit
import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from workbench.core import types
from workbench.core.atomic import new_claim
from workbench.core.errors import CancelledError, EngineError, SqlError, WorkbenchError
from workbench.core.jobs import checkpoint, interruptible
from workbench.core.storage import ParquetFile, Storage
from workbench.core.types import Type
from workbench.sparksql.tree import Source, Sql, clause, listed, literal, path_of, plain_cast, source

BATCH_ROWS = 131_072
_TYPES = {
    "boolean": types.BOOLEAN, "tinyint": types.TINYINT, "smallint": types.SMALLINT, "integer": types.INT,
    "bigint": types.BIGINT, "utinyint": types.SMALLINT, "usmallint": types.INT, "uinteger": types.BIGINT,
    "ubigint": types.decimal(20, 0), "hugeint": types.decimal(38, 0), "float": types.FLOAT, "double": types.DOUBLE,
    "date": types.DATE, "time": types.TIME, "time_ns": types.TIME, "timestamp": types.TIMESTAMP,
    "timestamp_s": types.TIMESTAMP, "timestamp_ms": types.TIMESTAMP, "timestamp_ns": types.TIMESTAMP,
    "timestamp with time zone": types.TIMESTAMP_TZ, "timestamptz_ns": types.TIMESTAMP_TZ, "interval": types.DURATION,
    "blob": types.BINARY,
}  # fmt: skip
_SURVIVING = re.compile(r"VARCHAR(\[])?|BOOLEAN|INTEGER|(TINY|SMALL|BIG)INT|DOUBLE|DECIMAL\([\d, ]+\)|DATE|TIMESTAMP")


@cache
def scratch_folder() -> Path:
    """Private to this user, and removed when the process ends or, if that is killed, by the next."""
    claim = new_claim(None)
    atexit.register(claim.end)
    return claim.folder


@lru_cache(maxsize=8)
def _database(files: frozenset[ParquetFile]) -> duckdb.DuckDBPyConnection:
    """What a database may open cannot be widened later, so each set of files has its own."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,  # the system caches files already
            "python_enable_replacements": False,
            "temp_directory": str(scratch_folder() / uuid4().hex),
        }
    )
    if limit := os.environ.get("WORKBENCH_MEMORY", "").strip():
        try:
            database.execute(clause("SET memory_limit = {}", limit).text)
        except duckdb.Error:
            raise EngineError(f"WORKBENCH_MEMORY must be a size such as 4GB, not {limit}.") from None
    paths = [literal(form).text for file in files for form in (str(file.path), glob.escape(str(file.path)))]
    database.execute(
        "SET GLOBAL parquet_metadata_cache = true; SET GLOBAL TimeZone = 'UTC';"
        f"SET allowed_paths = [{', '.join(paths)}]; SET allowed_configs = ['TimeZone'];"
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return database


@contextmanager
def _cursor(query: Sql, timezone: str) -> Iterator[duckdb.DuckDBPyConnection]:
    sources = {node.template: node.storage for node in query.walk() if isinstance(node, Source)}
    if any(storage.engine for storage in sources.values()):
        raise EngineError(
            "That cannot be done on a table in a Spark cluster. Do it on this machine, without the engine."
        )
    files = frozenset(storage for storage in sources.values() if isinstance(storage, ParquetFile))
    for file in files:
        file.check_unchanged()
    with _database(files).cursor() as cursor, interruptible(cursor):
        try:
            for name, storage in sources.items():
                if not isinstance(storage, ParquetFile):
                    cursor.register(name, storage)
            if timezone != "UTC":
                cursor.execute(clause("SET TimeZone = {}", timezone).text)
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            yield cursor
        except (duckdb.Error, OSError) as error:  # a stream reports DuckDB's errors as Arrow's
            checkpoint()
            raise _explained(error) from None


def _explained(error: Exception) -> WorkbenchError:
    if isinstance(error, duckdb.InterruptException):
        return CancelledError()
    first = str(error).partition("\n")[0]
    message = re.sub(r"^[\w ]+ Error: ", "", first)
    if isinstance(error, duckdb.OutOfMemoryException) or first.startswith("Out of Memory"):
        return SqlError(f"There is not enough memory, or disk to spill to: {message}. See WORKBENCH_MEMORY.")
    if re.search("overflow|out of range|could not cast value", first, re.IGNORECASE):
        return SqlError(
            f"A number grew too large: {message.rstrip('!.')}. Cast it to double or to decimal(38,0) first."
        )
    if "More than one row" in first:
        return SqlError("A subquery that stands for one value gave several rows. Use IN, or an aggregate such as max.")
    return SqlError(message)


def fetch(query: Sql, timezone: str = "UTC") -> pa.Table:
    with _cursor(query, timezone) as cursor:
        return cursor.sql(query.text).to_arrow_table()


def fetch_rows(query: Sql, timezone: str = "UTC") -> list[tuple[Any, ...]]:
    with _cursor(query, timezone) as cursor:
        return cursor.execute(query.text).fetchall()


def stream(query: Sql, timezone: str = "UTC") -> Iterator[pa.Table]:
    """The result in pieces, in order. There is always at least one, so that its columns are known."""
    with _cursor(query, timezone) as cursor:
        yield from pieces_of(cursor.sql(query.text).to_arrow_reader(BATCH_ROWS))


def pieces_of(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Small batches are gathered, since each piece costs a query."""
    held, rows, is_first = [], 0, True
    for batch in reader:
        checkpoint()
        held.append(batch)
        if (rows := rows + batch.num_rows) * 2 > BATCH_ROWS:
            yield pa.Table.from_batches(held)
            held, rows, is_first = [], 0, False
    if held or is_first:
        yield pa.Table.from_batches(held, reader.schema)


def _own_types(storage: Storage) -> list[DuckDBPyType]:
    query = clause("SELECT * EXCLUDE (r) FROM {}", source(storage))
    with _cursor(query, "UTC") as cursor:
        return list(cursor.sql(query.text).types)


def stored_types(storage: Storage) -> list[Type]:
    return list(map(type_of, _own_types(storage)))


def survives_parquet(storage: Storage) -> bool:
    """Whether each column would come back in the very type that it has, and so with the same hashes."""
    return all(_SURVIVING.fullmatch(str(kind)) for kind in _own_types(storage))


def repetitive_texts(file: ParquetFile) -> frozenset[int]:
    """The stored columns of text that take so few bytes a cell that they must be in a dictionary."""
    query = clause(
        "SELECT column_id, bool_and(type = 'BYTE_ARRAY') "
        "AND sum(total_uncompressed_size) < 6 * sum(num_values - coalesce(stats_null_count, 0)) FROM {} GROUP BY 1",
        Source(f"parquet_metadata({path_of(file)})", storage=file),
    )
    found = fetch_rows(query)  # a nested column has several entries, and would shift the rest
    return frozenset(at for at, is_repetitive in found if is_repetitive and len(found) == file.width)


def in_plain_types(storage: Storage) -> Sql:
    """A query of its stored columns and r, in the types that Spark has too."""
    cells = (clause(f"{{}} AS c{n}", plain_cast(Sql(f"c{n}"), kind)) for n, kind in enumerate(stored_types(storage)))
    return clause("SELECT {}, r FROM {}", listed(cells), source(storage))


def type_of(kind: DuckDBPyType) -> Type:
    """Whatever has no counterpart in Spark, such as a UUID, is text."""
    if kind.id not in ("decimal", "list", "array", "map", "struct"):
        return _TYPES.get(kind.id, types.STRING)
    members: list[Any] = kind.children
    if kind.id == "decimal":
        return types.decimal(members[0][1], members[1][1])
    if kind.id in ("list", "array"):
        return types.array_of(type_of(members[0][1]))
    names = tuple(name for name, _ in members) if kind.id == "struct" else ()
    return Type(kind.id, items=tuple(type_of(member) for _, member in members), fields=names)

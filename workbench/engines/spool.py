"""Keeps a stream of rows: in memory while it is small, and otherwise in a Parquet file that is verified."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import pyarrow as pa

from workbench.core.atomic import writing
from workbench.core.errors import SqlError, UnverifiedError
from workbench.core.jobs import checkpoint
from workbench.core.storage import InMemory, ParquetFile, Storage, numbers_of, stamp_of
from workbench.core.verification import VERIFYING, Checking
from workbench.engines import duck
from workbench.sparksql.tree import Sql, clause, listed, source

T = TypeVar("T")
MEMORY_BYTES = 400_000_000
# A page of the grid can lie in a hundred row groups, and each is decoded whole.
ROW_GROUP = 16_384


def ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items, each made on another thread while the one before is in use."""
    iterator, context = iter(items), copy_context()

    def following() -> T | None:
        return context.run(lambda: next(iterator, None))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(following)
        while (item := coming.result()) is not None:
            coming = pool.submit(following)
            yield item


def keep(pieces: Iterable[pa.Table]) -> tuple[Storage, int]:
    """The stored rows, and how many there are."""
    pieces, held, size = iter(pieces), [], 0
    for piece in pieces:
        held.append(piece)
        size += piece.get_total_buffer_size()
        if size > MEMORY_BYTES:
            path = duck.scratch_folder() / f"{uuid4().hex}.parquet"
            try:
                with writing(path):
                    stored, rows = write_parquet(chain((held.pop(0) for _ in range(len(held))), pieces), path)
            except BaseException:
                path.unlink(missing_ok=True)
                raise
            weakref.finalize(stored, path.unlink, missing_ok=True)
            return stored, rows
    data = pa.concat_tables(held)
    return InMemory.of(data), data.num_rows


def write_parquet(pieces: Iterable[pa.Table], path: Path, checking: Checking = VERIFYING) -> tuple[ParquetFile, int]:
    """Writes the file, reads it back, and compares every value and its row number by checksum."""
    return _write(_summed(pieces, checking), path, checking)


def write_stored(
    storage: Storage, rows: int, path: Path, checking: Checking = VERIFYING, names: Sequence[str] = ()
) -> ParquetFile:
    """The same for rows that the engine reads, which hashes them on the way if it can.

    Our own files are laid out for paging and for speed. One with `names` has the settings that every reader expects.
    """
    hashes = checking.verify and duck.survives_parquet(storage)
    hashed = clause(", {}", _row_hash(storage.width, 0)) if hashes else Sql("")

    def pieces() -> Iterator[pa.Table]:
        done = 0
        for piece in duck.stream(clause("SELECT * EXCLUDE (r){} FROM {}", hashed, source(storage))):
            checkpoint("Writing", (done := done + piece.num_rows) / max(rows, 1))
            yield piece

    parts = ((piece.select(range(storage.width)), int(numbers_of(piece[-1]).sum())) for piece in pieces())
    stored, written = _write(parts if hashes else _summed(pieces(), checking), path, checking, names)
    if written != rows:
        raise UnverifiedError
    return stored


def _summed(pieces: Iterable[pa.Table], checking: Checking) -> Iterator[tuple[pa.Table, int]]:
    rows = 0
    for piece in map(_storable, pieces):
        yield piece, _checksum(InMemory.of(piece), piece.num_columns, rows)[1] if checking.verify else 0
        rows += piece.num_rows


def _write(
    parts: Iterable[tuple[pa.Table, int]], path: Path, checking: Checking, names: Sequence[str] = ()
) -> tuple[ParquetFile, int]:
    """Each piece comes with the sum of its rows' hashes."""
    import pyarrow.parquet as pq

    coming = ((piece.rename_columns(list(names)) if names else piece, own) for piece, own in ahead(parts))
    (first, total), rows = next(coming), 0
    options: dict[str, object] = {"use_dictionary": _repetitive(first), "write_statistics": _ordered(first)}
    row_group, options["compression"] = (duck.BATCH_ROWS, "snappy") if names else (ROW_GROUP, "lz4")
    path.open("wb").close()  # Python says more plainly why it cannot, and Arrow's own file writes without the GIL
    with (
        pa.OSFile(str(path), "wb") as file,
        pq.ParquetWriter(file, first.schema, write_batch_size=ROW_GROUP, **options) as writer,
    ):
        for piece, own in chain([(first, 0)], coming):
            writer.write_table(piece, row_group_size=row_group)
            rows, total = rows + piece.num_rows, total + own
    checkpoint("Verifying")
    checking.rehearse(path)
    stored = ParquetFile(path, first.num_columns, stamp_of(path))
    try:
        found_rows, found = _checksum(stored, stored.width, 0) if checking.verify else (rows, total)
    except SqlError:
        raise UnverifiedError("What was written cannot be read back.") from None
    if found_rows != rows or (found - total) % 2**64:
        raise UnverifiedError
    return stored, rows


def _storable(piece: pa.Table) -> pa.Table:
    """Coarse timestamps come back in microseconds anyway. Parquet's intervals lose those, so they are kept as text."""
    for n, field in enumerate(piece.schema):
        if pa.types.is_interval(field.type) or pa.types.is_duration(field.type):
            text = duck.fetch(clause(f"SELECT CAST(c{n} AS VARCHAR) FROM {{}}", source(InMemory.of(piece))))
            piece = piece.set_column(n, field.name, text[0])
        if pa.types.is_timestamp(field.type) and field.type.unit in ("s", "ms"):
            piece = piece.set_column(n, field.name, piece[n].cast(pa.timestamp("us", field.type.tz)))
    return piece


def _repetitive(piece: pa.Table) -> list[str]:
    """The columns for which a dictionary pays."""
    sample = piece.slice(0, 2048)
    flat = [
        field.name for field in sample.schema if not (pa.types.is_nested(field.type) or pa.types.is_null(field.type))
    ]
    return [name for name in flat if len(sample[name].unique()) * 4 <= sample.num_rows]


def _ordered(piece: pa.Table) -> list[str]:
    """The columns whose least and greatest values let a reader skip rows."""
    return [field.name for field in piece.schema if not pa.types.is_string(field.type)]


def checksum(pieces: Iterable[pa.Table]) -> tuple[int, int]:
    """The number of rows, and a sum over their values that does not depend on their order."""
    parts = [_checksum(InMemory.of(piece), piece.num_columns, None) for piece in pieces]
    return sum(rows for rows, _ in parts), sum(total for _, total in parts)


def _row_hash(width: int, first_row: int | None) -> Sql:
    cells = [Sql(f"c{n}") for n in range(width)] + ([] if first_row is None else [clause("r + {}", first_row)])
    return clause("hash({})", listed(cells))


def _checksum(storage: Storage, width: int, first_row: int | None) -> tuple[int, int]:
    query = clause("SELECT count(*), coalesce(sum({}), 0) FROM {}", _row_hash(width, first_row), source(storage))
    ((count, total),) = duck.fetch_rows(query)
    return count, total

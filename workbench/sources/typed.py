"""Data that brings its own types: Parquet files, and pandas, Polars and Arrow tables."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from workbench.core.errors import ReadError, SqlError
from workbench.core.readings import Reading
from workbench.core.storage import InMemory, ParquetFile, Storage, stamp_of
from workbench.core.table import UNREADABLE, Column, Note, distinct_names
from workbench.core.types import STRING, TIMESTAMP
from workbench.core.words import listing
from workbench.engines import duck, spool
from workbench.sources import limits
from workbench.sources.grid import text_column
from workbench.sources.table import Table
from workbench.sparksql.tree import Sql, clause, expr, listed, source


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    stamp = stamp_of(path)
    try:
        with path.open("rb") as file:
            stored = pq.ParquetFile(file)
            schema, rows = stored.schema_arrow, stored.metadata.num_rows
            if b"pandas." in b"".join(
                (field.metadata or {}).get(b"ARROW:extension:name", b"") for field in schema
            ) or any(
                getattr(field.type, "extension_name", "").startswith("pandas.") for field in schema
            ):  # periods and intervals, which are bare numbers to anything but pandas
                return read_frame(stored.read().to_pandas(), path.name)
            # DuckDB would read very wide decimals as doubles, and durations as plain numbers.
            if any(_too_wide(field.type) or pa.types.is_duration(field.type) for field in schema):
                return read_frame(stored.read(), path.name)
        return _in_microseconds(
            from_storage(path.name, schema.names, ParquetFile(path, len(schema), stamp), rows), schema
        )
    except (pa.ArrowException, SqlError, OSError) as error:
        raise ReadError(f"{path.name} is damaged, or not a Parquet file ({error}).") from None


def read_frame(data: Any, name: str = "table") -> Table:
    pandas = sys.modules.get("pandas")
    mixed: set[int] = set()
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        data = _from_pandas(pandas.DataFrame(data).copy(), mixed)  # or an edit to the frame would change the table
    elif type(data).__module__.startswith("polars"):
        data = _from_polars(data, mixed)
    elif hasattr(data, "__arrow_c_stream__") or isinstance(data, pa.RecordBatch):
        data = data if isinstance(data, pa.Table) else pa.table(data)
    else:
        raise ReadError(f"Cannot read a {type(data).__name__}. Give a path, a URL, or a pandas, Polars or Arrow table.")
    for n, field in enumerate(data.schema):
        if _too_wide(field.type):
            mixed.add(n)
        if (plain := _plain_type(field.type)) != field.type:
            data = data.set_column(n, field.name, data[n].cast(plain))
    return _in_microseconds(from_storage(name, data.column_names, InMemory.of(data), data.num_rows, mixed), data.schema)


def _in_microseconds(table: Table, schema: pa.Schema) -> Table:
    """Marks the timestamps that have no use for their nanoseconds, which cannot be set against a far date."""

    def is_plain(column: Column) -> bool:
        if column.type != TIMESTAMP or column.value_at is None or schema.types[column.value_at].unit != "ns":
            return False
        query = clause(
            f"SELECT 1 FROM {{}} WHERE epoch_ns(c{column.value_at}) % 1000 <> 0 LIMIT 1", source(table.storage)
        )
        return not duck.fetch_rows(query)

    return replace(table, columns=tuple(replace(c, plain=True) if is_plain(c) else c for c in table.columns))


def _too_wide(kind: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(kind) and kind.precision > 38)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_null(kind) or _too_wide(kind):
        return pa.string()
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale)
    return pa.float32() if pa.types.is_float16(kind) else kind


def _from_polars(data: Any, mixed: set[int]) -> pa.Table:
    """What Arrow has no type for becomes text, as in `_from_pandas`."""
    frame = data.to_frame() if hasattr(data, "to_frame") else data.lazy().collect()
    mixed |= {n for n, kind in enumerate(frame.dtypes) if str(kind) in ("Int128", "UInt128", "Object")}
    arrays = [
        text_column([None if value is None else str(value) for value in series]) if n in mixed else series.to_arrow()
        for n, series in enumerate(frame.get_columns())
    ]
    return pa.Table.from_arrays(arrays, frame.columns)


def _from_pandas(frame: Any, mixed: set[int]) -> pa.Table:
    """Columns of mixed values become text, to be read like a file's. Their positions are added to `mixed`."""
    if any(name is not None for name in frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    arrays = []
    for n in range(frame.shape[1]):
        series = frame.iloc[:, n]
        kinds = {type(value) for value in series.dropna()} if series.dtype == object else set()
        try:
            if len(kinds) > 1:  # Arrow would quietly turn some of them into the others' type
                raise TypeError
            array = pa.array(series, from_pandas=True)
            if isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType):
                raise TypeError
        except (pa.ArrowException, TypeError, ValueError, OverflowError):
            mixed.add(n)
            array = text_column([None if gap else str(value) for value, gap in zip(series, series.isna(), strict=True)])
        arrays.append(array)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return pa.Table.from_arrays(arrays, names)


def from_storage(name: str, given: list[str], storage: Storage, rows: int, as_text: set[int] | None = None) -> Table:
    if not given:
        raise ReadError(f"{name} has no columns.")
    limits.too_many_columns(len(given), name)
    names = distinct_names(given)
    columns = tuple(
        Column(names[n], STRING, text_at=n, reading=Reading()) if n in (as_text or ()) else Column(names[n], kind, n)
        for n, kind in enumerate(duck.stored_types(storage))
    )
    changes = [
        f"{old.strip() or 'a column with no name'} is {new}"
        for old, new in zip(given, names, strict=True)
        if old.strip() != new
    ]
    notes = (
        (Note("renamed", f"Renamed, so that each column has a name of its own: {listing(changes)}."),)
        if changes
        else ()
    )
    return _with_unreadable(Table(name, columns, storage, rows, notes))


def _with_unreadable(table: Table) -> Table:
    """Puts the text in DQ_Unreadable back into the cells that it came from."""
    carrier = table.find(UNREADABLE)
    if carrier is None or carrier.type != STRING or carrier.value_at is None:
        return table
    notes, stored = Sql(f"c{carrier.value_at}"), source(table.storage)
    keys = "CASE WHEN json_valid({0}) AND json_type({0}) = 'OBJECT' THEN json_keys({0}) ELSE [NULL] END"
    query = clause(
        f"SELECT key, count(*) FROM (SELECT unnest({keys}) AS key FROM {{1}} WHERE {{0}} <> '') GROUP BY key",
        notes,
        stored,
    )
    counts = dict(duck.fetch_rows(query))
    if not counts.keys() <= {column.name for column in table.columns if column.value_at is not None}:
        return table  # not ours, or its columns were renamed: it stays in view rather than being lost
    width, spoilt = len(table.columns), [column for column in table.columns if column.name in counts]

    def texts() -> Iterator[Sql]:
        for column in spoilt:
            pointer = "/" + column.name.replace("~", "~0").replace("/", "~1")
            template = "CASE WHEN {0} IS NULL AND {1} <> '' THEN json_extract_string({1}, {2}) END"
            yield expr(STRING, template, Sql(f"c{column.value_at}"), notes, pointer)

    storage = table.storage
    if spoilt:
        storage, _ = spool.keep(
            piece.rename_columns([f"c{n}" for n in range(piece.num_columns)])
            for piece in duck.stream(clause("SELECT * EXCLUDE (r), {} FROM {}", listed(texts()), stored))
        )
    restored = {c.name: replace(c, text_at=width + n, unreadable=counts[c.name]) for n, c in enumerate(spoilt)}
    return table.changed(
        storage=storage, columns=tuple(restored.get(c.name, c) for c in table.columns if c is not carrier)
    )

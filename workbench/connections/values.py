"""A database's cells as Arrow columns, with nothing rounded or dropped."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from workbench.connections.databases import TheirColumn
from workbench.core import types
from workbench.core.table import UNREADABLE
from workbench.core.types import Type

_ARROW = {
    "boolean": pa.bool_(), "tinyint": pa.int8(), "smallint": pa.int16(), "int": pa.int32(), "bigint": pa.int64(),
    "float": pa.float32(), "double": pa.float64(), "date": pa.date32(), "time": pa.time64("us"), "binary": pa.binary(),
    "timestamp": pa.timestamp("us"), "timestamp_tz": pa.timestamp("us", "UTC"), "string": pa.string(),
}  # fmt: skip


def _arrow_type(kind: Type | None) -> pa.DataType:
    kind = kind or types.STRING
    return pa.decimal128(kind.precision, kind.scale) if kind.is_decimal else _ARROW[kind.name]


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)


def from_python(cells: Sequence[Any], kind: Type | None) -> pa.Array:
    """In the column's type, or else as text. Asked for a type, Arrow would cut 2.5 down to 2."""
    wanted, found = _arrow_type(kind), set(map(type, cells)) - {type(None)}
    own = (
        int if pa.types.is_integer(wanted) else {pa.float64(): float, pa.binary(): bytes, pa.string(): str}.get(wanted)
    )
    if found <= {own}:
        try:
            return pa.array(cells, wanted)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array(cells if found == {str} else list(map(_text, cells)), pa.string())


def _parsed(texts: pa.Array, wanted: pa.DataType) -> pa.Array:
    import pyarrow.compute as pc

    if pa.types.is_time(wanted):
        return pc.binary_join_element_wise("1970-01-01 ", texts, "").cast(pa.timestamp("us")).cast(wanted)
    if pa.types.is_binary(wanted):
        return pa.array([None if text is None else bytes.fromhex(text) for text in texts.to_pylist()], wanted)
    if pa.types.is_integer(wanted) and pc.any(pc.match_substring(texts, "x", ignore_case=True)).as_py():
        raise ValueError  # Arrow reads 0x1F as 31
    return texts.cast(wanted)


def _fitting(texts: pa.Array, wanted: pa.DataType) -> pa.Array:
    """Blank where a text does not fit."""
    try:
        return _parsed(texts, wanted)
    except ValueError:
        if len(texts) == 1:
            return pa.nulls(1, wanted)
        half = len(texts) // 2
        return pa.concat_arrays([_fitting(texts[:half], wanted), _fitting(texts[half:], wanted)])


def typed(arrays: Sequence[pa.Array], columns: Sequence[TheirColumn]) -> pa.Table:
    """Text becomes each column's type. What does not fit, such as the date 0000-00-00, goes to DQ_Unreadable."""
    import pyarrow.compute as pc

    made, misfits = {}, dict[int, dict[str, str]]()
    for cells, column in zip(arrays, columns, strict=True):
        wanted = _arrow_type(column.type)
        try:
            made[column.name] = cells if cells.type == wanted else _parsed(cells, wanted)
        except ValueError:
            coded = cells.dictionary_encode()
            made[column.name] = values = _fitting(coded.dictionary, wanted).take(coded.indices)
            rows = pc.indices_nonzero(pc.and_(values.is_null(), cells.is_valid()))
            for row, text in zip(rows.to_pylist(), cells.take(rows).to_pylist(), strict=True):
                misfits.setdefault(row, {})[column.name] = text
    return with_carrier(pa.table(made), misfits)


def with_carrier(rows: pa.Table, misfits: dict[int, dict[str, str]] | None = None) -> pa.Table:
    """With DQ_Unreadable as its last column, whether or not anything is."""
    own = next((name for name in rows.column_names if name.lower() == UNREADABLE.lower()), None)
    carrier = rows[own].cast(pa.string()) if own else pa.nulls(rows.num_rows, pa.string())
    if misfits:
        texts = carrier.to_pylist()
        for row, cells in misfits.items():
            added = json.dumps(cells)
            texts[row] = f"{texts[row].removesuffix('}')},{added[1:]}" if texts[row] else added
        carrier = pa.array(texts, pa.string())
    return (rows.drop_columns(own) if own else rows).append_column(UNREADABLE, carrier)

"""A table with some of its cells replaced."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import time

import numpy as np
import pyarrow as pa

from workbench.core.storage import InMemory, Numbers
from workbench.core.table import Column
from workbench.core.types import BIGINT, BINARY, INTEGER_DIGITS, MAX_DIGITS, STRING, decimal
from workbench.engines import spool
from workbench.sources.grid import text_column
from workbench.sources.options import ReadOptions
from workbench.sources.propose import settle, with_unreadable
from workbench.sources.read import readings_of
from workbench.sources.spelling import decimal_mark
from workbench.sources.table import Table

Edits = Mapping[tuple[int, str], str | None]
"""The new text of some cells, by row (from 0) and column. None is a blank."""


@dataclass(frozen=True)
class Change:
    row: int | None
    """Counted from 1. None if the table no longer has the row."""
    column: str
    old: str | None
    new: str | None
    conflict: str = ""
    """Why somebody has to decide on it."""
    about: str = ""
    """Some of the row's cells, to know it by."""
    meaning: str = field(default="", repr=False)
    """The real number or date that `new` spells, if it is one. It is spelt anew if the column is read another way."""
    exported: str = field(default="", repr=False)
    """Which row of which export it came from."""


def edits_of(changes: Iterable[Change]) -> Edits:
    return {(change.row - 1, change.column): change.new for change in changes if change.row}


def row_labels(table: Table, rows: Iterable[int], key: Iterable[str]) -> dict[int, str]:
    """For each of these rows, its key or else its first cells."""
    wanted = sorted(set(rows))
    names = [column.name for name in key if (column := table.find(name))] or table.names[:3]
    cells = table.pick(wanted).as_typed().select(names).to_pylist()
    return {
        row: ", ".join((text or "blank")[:24] for text in own.values()) for row, own in zip(wanted, cells, strict=True)
    }


def can_edit(column: Column) -> bool:
    return not (column.type.items or column.type.is_interval or column.type == BINARY)


def with_edits(table: Table, edits: Edits) -> Table:
    """New text is read as its column's other text is. What does not fit is kept, as an unreadable cell."""
    by_column = _by_column(edits)
    return _read_as_before(_replaced(table, by_column), by_column)


def as_if_edited(table: Table, edits: Edits) -> Table:
    """The same, for looking at rather than storing. Only the edited columns are copied."""
    edited = _replaced(table.with_columns(by_column := _by_column(edits)), by_column)
    both = table.beside(edited.storage, edited.columns)
    return _read_as_before(replace(both, columns=tuple({c.name: c for c in both.columns}.values())), by_column)


def _by_column(edits: Edits) -> dict[str, dict[int, str | None]]:
    by_column: dict[str, dict[int, str | None]] = defaultdict(dict)
    for (row, name), text in sorted(edits.items(), key=lambda edit: edit[0]):
        by_column[name][row] = text
    return by_column


def _replaced(table: Table, by_column: Mapping[str, Mapping[int, str | None]]) -> Table:
    width = table.storage.width
    # A column of stored values gets a place for text, in case some of the new cells are no values.
    valued = [c for c in table.columns if c.name in by_column and c.value_at is not None and c.type != STRING]
    added = [column.name for column in valued if column.text_at is None]
    columns = {c.name: replace(c, text_at=width + added.index(c.name)) if c.name in added else c for c in table.columns}
    columns |= {c.name: _with_room(columns[c.name], by_column[c.name].values()) for c in valued}
    rows = {name: np.fromiter(cells, np.int64) for name, cells in by_column.items()}

    def edited() -> Iterator[pa.Table]:
        done = 0
        for piece in table.pieces("Correcting"):
            assert isinstance(piece.storage, InMemory)
            stored = [*piece.storage.data.columns[:-1], *[pa.nulls(piece.rows, pa.string())] * len(added)]
            for name, cells in by_column.items():
                own = rows[name][slice(*np.searchsorted(rows[name], [done, done + piece.rows]))]
                _put(stored, columns[name], own - done, [cells[row] for row in own.tolist()])
            done += piece.rows
            yield pa.Table.from_arrays(stored, [f"c{n}" for n in range(len(stored))])

    changed = table.changed(storage=spool.keep(edited())[0], columns=tuple(columns.values()))
    counted = with_unreadable(changed, [replace(columns[column.name], unreadable=1) for column in valued])
    columns |= {c.name: c if c.unreadable else replace(c, text_at=None) for c in counted}
    return replace(changed, columns=tuple(columns.values()))


def _read_as_before(table: Table, edited: Mapping[str, Mapping[int, str | None]]) -> Table:
    """One new cell must not make a column of numbers text, as 05 would, or undecided, as 1.125 would."""
    options, remembered, pinned = table.origin.options, readings_of(table), {}
    for column in (table.column(name) for name in edited):
        if column.reading and not column.undecided:
            mark, wish = decimal_mark(table, column), options.reading(column.name)
            remembered[column.name.lower()] = replace(remembered[column.name.lower()], decimal_mark=mark)
            if column.type.is_number and not wish.type:
                whole = column.label == "integer" and not any(
                    mark in (text or "") for text in edited[column.name].values()
                )
                pinned[column.name] = replace(wish, type="integer" if whole else "number", decimal_mark=mark)
    settled = settle(table, options.updated(ReadOptions(columns=pinned)), remembered)
    return replace(settled, origin=table.origin)


def _with_room(column: Column, texts: Iterable[str | None]) -> Column:
    """A data frame's numbers have just the digits that they need, which is no limit on a correction."""
    kind, numbers = (
        column.type,
        [found for text in texts if (found := re.fullmatch(r"-?(\d+)(?:\.(\d*?)0*)?", text or ""))],
    )
    digits, places = (max((len(found[n] or "") for found in numbers), default=0) for n in (1, 2))
    if kind.is_integer and kind != BIGINT and digits >= INTEGER_DIGITS[kind.name]:
        return replace(column, type=BIGINT)
    digits, places = max(digits, kind.precision - kind.scale), max(places, kind.scale)
    return (
        replace(column, type=decimal(digits + places, places))
        if kind.is_decimal and digits + places <= MAX_DIGITS
        else column
    )


def _put(stored: list[pa.ChunkedArray], column: Column, rows: Numbers, texts: list[str | None]) -> None:
    if column.value_at is not None and (column.type.is_decimal or column.type == BIGINT):
        kind = pa.decimal128(column.type.precision, column.type.scale) if column.type.is_decimal else pa.int64()
        stored[column.value_at] = stored[column.value_at].cast(kind)
    if not texts:
        return
    places = np.arange(size := len(stored[0]))
    places[rows] = size + np.arange(len(rows))

    def put(at: int, cells: pa.Array) -> None:
        old = stored[at].chunks if isinstance(stored[at], pa.ChunkedArray) else [stored[at]]
        stored[at] = pa.chunked_array([*old, cells.cast(stored[at].type)]).take(places)

    if column.value_at is not None:
        values = [_value(text, stored[column.value_at].type) for text in texts]
        put(column.value_at, pa.concat_arrays(values))
        texts = [text if value.null_count else None for text, value in zip(texts, values, strict=True)]
    if column.text_at is not None:
        put(column.text_at, text_column(texts))


def _value(text: str | None, kind: pa.DataType) -> pa.Array:
    """One, which is null unless the text is exactly such a value. Arrow refuses 2.6 for an integer."""
    if text is None or pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return text_column([text]).cast(kind)
    plain = text.strip()
    plain = plain.removesuffix(" 00:00:00") if pa.types.is_date(kind) else plain
    plain = re.sub(r"\.0*$", "", plain) if pa.types.is_integer(kind) else plain
    for attempt in (plain, f"{plain}Z") if pa.types.is_timestamp(kind) else () if "x" in plain.lower() else (plain,):
        try:
            if pa.types.is_time(kind):
                return pa.array([time.fromisoformat(attempt)], kind)
            return text_column([attempt]).cast(kind)
        except (pa.ArrowException, ValueError):
            continue
    return pa.nulls(1, kind)

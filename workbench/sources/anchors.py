"""Finds a row again in another version of its table: by its key if that is its own, and else by all of its cells."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core.storage import InMemory, Numbers, numbers_of
from workbench.core.table import Column
from workbench.core.types import BIGINT, STRING
from workbench.engines import duck
from workbench.sources.grid import text_column
from workbench.sources.row_sets import is_among, numbers, row_numbers
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, any_of, clause, expr, listed, matches, plain_cast, plain_try_cast, source, when

# Rows that are the same in every cell are told apart by their order, for as long as there are as many of them.
ANCHOR = np.dtype([("key", "<u8"), ("cells", "<u8"), ("twin", "<u4"), ("twins", "<u4")])
MANY_CELLS = 200_000
_NEEDLESS = r"(\.\d*[1-9])0+$|\.0+$| 00:00:00$"


def _goes_by_value(column: Column) -> bool:
    return not column.undecided and (column.type.is_number or column.type.is_temporal)


def _text(scan: Scan, column: Column) -> Sql:
    """A key goes by its value, so that 1001 and 1001.0 are one."""
    if not _goes_by_value(column):
        return typed_text(scan, column)
    plain = plain_cast(scan.cell(column).sql, STRING)
    if not (column.type.is_integer or (column.type.is_decimal and not column.type.scale)):
        plain = expr(STRING, r"regexp_replace({}, {}, '\1')", plain, _NEEDLESS)
    return expr(STRING, "coalesce({}, {})", plain, typed_text(scan, column))


def _joined(texts: Iterable[Sql]) -> Sql:
    return clause("concat_ws(chr(31), {})", listed(clause("coalesce({}, chr(30))", text) for text in texts))


def _whole(scan: Scan, column: Column) -> Sql:
    """The key, if its text is that of a whole number from 0 up, whatever its type."""
    if column.type.is_integer and not (column.undecided or column.unreadable):
        return expr(BIGINT, "CASE WHEN {0} >= 0 THEN {0} END", scan.cell(column).sql)
    return when(matches(text := _text(scan, column), r"0|[1-9]\d*"), plain_try_cast(text, BIGINT))


def _hashed(scan: Scan, names: Sequence[str], as_key: bool) -> Sql:
    """MD5, since they are kept for years. A key with a blank part gives 0."""
    columns = list(map(scan.table.column, names))
    hashed = clause("md5_number_lower({}) | 1", _joined((_text if as_key else typed_text)(scan, c) for c in columns))
    if as_key and len(columns) == 1:  # MD5 takes ten times as long as reading the commonest kind of key
        hashed = clause("coalesce(CAST({} AS UBIGINT) * 2 + 1, {})", _whole(scan, columns[0]), hashed)
    blank = any_of(scan.cell(column).blank for column in columns)
    return clause("CAST({} AS UBIGINT)", clause("CASE WHEN {} THEN 0 ELSE {} END", blank, hashed) if as_key else hashed)


def hashes_of(table: Table, names: Sequence[str], *, as_key: bool = False) -> Numbers:
    pieces = duck.stream((scan := Scan(table)).select([_hashed(scan, names, as_key)]))
    return np.concatenate([numbers_of(piece[0]).astype(np.uint64) for piece in pieces])


def rows_with_hashes(table: Table, key: Sequence[str], wanted: Numbers) -> tuple[Numbers, Numbers]:
    """Those whose keys have any of them, each with its own."""
    hashed = (scan := Scan(table)).select([scan.row, clause("{} AS hashed", _hashed(scan, key, True))])
    found = duck.fetch(clause("SELECT * FROM ({}) WHERE hashed IN (SELECT c0 FROM {})", hashed, row_numbers(wanted)))
    return numbers_of(found[0]), numbers_of(found[1]).astype(np.uint64)


def cells_of(table: Table, rows: FrozenBitMap, names: Sequence[str]) -> list[Sequence[str | None]]:
    """Of some rows in turn, as `rows_with` takes them."""
    scan = Scan(table.with_columns(names).only(rows).here())
    return list(duck.fetch_rows(scan.select([_text(scan, column) for column in scan.table.columns])))


def rows_with(
    table: Table, among: FrozenBitMap, names: Sequence[str], wanted: Sequence[Sequence[str | None]]
) -> list[list[int]]:
    """For each list of cells, the rows that have them in these columns."""
    scan, rows = Scan(table.with_columns(names).only(among).here()), numbers(among)
    columns = list(map(scan.table.column, names))

    def spellings(cells: Sequence[str | None]) -> set[str]:
        """As it was given, and without a number's needless zeros."""
        pairs = list(zip(("\x1e" if cell is None else cell for cell in cells), columns, strict=True))
        short = (re.sub(_NEEDLESS, r"\1", cell) if _goes_by_value(column) else cell for cell, column in pairs)
        return {"\x1f".join(short), "\x1f".join(cell for cell, _ in pairs)}

    texts = list(map(spellings, wanted))
    given = source(InMemory.of(pa.table({"text": text_column([text for own in texts for text in own])})))
    joined = scan.select([scan.row, clause("{} AS text", _joined(_text(scan, column) for column in columns))])
    query = clause("SELECT text, list(r) FROM ({}) WHERE text IN (SELECT c0 FROM {}) GROUP BY 1", joined, given)
    found = dict(duck.fetch_rows(query))
    return [[int(rows[at]) for text in own for at in found.get(text, ())] for own in texts]


@lru_cache(maxsize=4)
def _hashes(table: Table, names: tuple[str, ...], as_key: bool) -> tuple[Numbers, Numbers, Numbers]:
    """Each row's, the rows in the order of those, and those in order."""
    hashes = hashes_of(table, names, as_key=as_key)
    order = np.argsort(hashes, kind="stable")
    return hashes, order, hashes[order]


def _runs(ordered: Numbers, wanted: Numbers) -> tuple[Numbers, Numbers]:
    first = np.searchsorted(ordered, wanted)
    return first, np.searchsorted(ordered, wanted, "right") - first


def own_columns(table: Table) -> tuple[str, ...]:
    """What makes up a row, in an order that outlasts a change in that of the columns."""
    return tuple(sorted((column.name for column in table.columns if not column.is_flag), key=str.lower)) or tuple(
        table.names
    )


def _sharing_a_cell(table: Table, rows: Numbers, name: str) -> Numbers:
    """The rows that are like any of these in one column. No other can have the same cells, or the same key."""
    scan = Scan(table)
    texts = scan.select([scan.row, clause("{} AS text", _joined([_text(scan, table.column(name))]))])
    query = "SELECT r FROM ({0}) WHERE text IN (SELECT text FROM ({0}) WHERE {1}) ORDER BY r"
    return numbers_of(duck.fetch(clause(query, texts, is_among(Sql("r"), rows)))[0])


def _are_few(rows: Numbers, table: Table) -> bool:
    """Whether it pays to pick them out, rather than to hash every cell."""
    return len(rows) * 10 < table.rows and table.rows * len(table.columns) > MANY_CELLS


def anchors_of(table: Table, rows: Numbers, key: tuple[str, ...]) -> Numbers:
    found = np.zeros(len(rows), ANCHOR)
    if not len(rows):
        return found
    if _are_few(rows, table):
        near = _sharing_a_cell(table, rows, key[0] if key and table.find(key[0]) else own_columns(table)[0])
        table, rows = table.subset(near), np.searchsorted(near, rows)
    hashes, order, ordered = _hashes(table, own_columns(table), False)
    found["cells"] = hashes[rows]
    first, found["twins"] = _runs(ordered, found["cells"])
    for n in np.flatnonzero(found["twins"] > 1):
        found["twin"][n] = np.searchsorted(order[first[n] : first[n] + found["twins"][n]], rows[n])
    if key and all(map(table.find, key)):
        hashes, _, ordered = _hashes(table, key, True)
        found["key"] = hashes[rows] * (_runs(ordered, hashes[rows])[1] == 1)
    return found


def locate(table: Table, anchors: Numbers, key: tuple[str, ...], columns: tuple[str, ...]) -> tuple[Numbers, Numbers]:
    """Each one's row, or -1; and whether all of its cells are as they were. `columns` are those that it had then."""
    if key and all(map(table.find, key)) and anchors["key"].all() and _are_few(anchors, table):
        _, order, ordered = _hashes(table, key, True)
        first, alike = _runs(ordered, anchors["key"])
        if (alike == 1).all():
            near = np.unique(order[first])
            rows, same = _located(table.subset(near), anchors, (), columns)
            # A row with the same cells has the same key, unless that has been read another way since.
            if same.all() or all(c.plain or not (c.reading and _goes_by_value(c)) for c in map(table.column, key)):
                return np.where(same, near[rows], order[first]), same
    return _located(table, anchors, key, columns)


def _located(table: Table, anchors: Numbers, key: tuple[str, ...], columns: tuple[str, ...]) -> tuple[Numbers, Numbers]:
    rows, same = np.full(len(anchors), -1), np.zeros(len(anchors), bool)
    if table.rows and all(map(table.find, columns)):
        _, order, ordered = _hashes(table, columns, False)
        first, twins = _runs(ordered, anchors["cells"])
        same = twins == anchors["twins"]
        rows[same] = order[(first + anchors["twin"])[same]]
    if table.rows and key and all(map(table.find, key)):
        _, order, ordered = _hashes(table, key, True)
        first, alike = _runs(ordered, anchors["key"])
        keyed = ~same & (anchors["key"] > 0) & (alike == 1)
        rows[keyed] = order[first[keyed]]
    return rows, same

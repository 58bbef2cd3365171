"""Finds a row again in another version of its table: by its key if that is its own, and else by all of its cells."""

from functools import lru_cache
from typing import Any

import numpy as np

from workbench.core.storage import numbers_of
from workbench.core.table import Column
from workbench.core.types import STRING
from workbench.engines import duck
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, any_of, clause, expr, listed

Array = np.ndarray[Any, Any]
# Rows that are the same in every cell are told apart by their order, for as long as there are as many of them.
ANCHOR = np.dtype([("key", "<u8"), ("cells", "<u8"), ("twin", "<u4"), ("twins", "<u4")])


def _text(scan: Scan, column: Column) -> Sql:
    """A key goes by its value, so that 1001 and 1001.0 are one."""
    cell = scan.cell(column)
    if column.undecided or not (column.type.is_number or column.type.is_temporal):
        return typed_text(scan, column)
    plain = expr(STRING, r"regexp_replace(CAST({} AS VARCHAR), '(\.\d*[1-9])0+$|\.0+$| 00:00:00$', '\1')", cell.sql)
    return expr(STRING, "coalesce({}, {})", plain, typed_text(scan, column))


@lru_cache(maxsize=4)
def _hashes(table: Table, names: tuple[str, ...], as_key: bool) -> tuple[Array, Array, Array]:
    """Each row's, the rows in the order of those, and those in order. MD5, since they are kept for years."""
    scan, columns = Scan(table), [table.column(name) for name in names]
    texts = [(_text if as_key else typed_text)(scan, column) for column in columns]
    hashed = clause(
        "md5_number_lower(concat_ws(chr(31), {})) | 1", listed(clause("coalesce({}, chr(30))", t) for t in texts)
    )
    if as_key:
        hashed = clause(
            "CASE WHEN {} THEN 0 ELSE {} END", any_of(scan.cell(column).blank for column in columns), hashed
        )
    hashes = np.concatenate([numbers_of(piece[0]).astype(np.uint64) for piece in duck.stream(scan.select([hashed]))])
    order = np.argsort(hashes, kind="stable")
    return hashes, order, hashes[order]


def _runs(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    first = np.searchsorted(ordered, wanted)
    return first, np.searchsorted(ordered, wanted, "right") - first


def own_columns(table: Table) -> tuple[str, ...]:
    """What makes up a row, in an order that outlasts a change in that of the columns."""
    return tuple(sorted((column.name for column in table.columns if not column.is_flag), key=str.lower)) or tuple(
        table.names
    )


def anchors_of(table: Table, rows: Array, key: tuple[str, ...]) -> Array:
    found = np.zeros(len(rows), ANCHOR)
    hashes, order, ordered = _hashes(table, own_columns(table), False)
    found["cells"] = hashes[rows]
    first, found["twins"] = _runs(ordered, found["cells"])
    for n in np.flatnonzero(found["twins"] > 1):
        found["twin"][n] = np.searchsorted(order[first[n] : first[n] + found["twins"][n]], rows[n])
    if key and all(map(table.find, key)):
        hashes, _, ordered = _hashes(table, key, True)
        found["key"] = hashes[rows] * (_runs(ordered, hashes[rows])[1] == 1)
    return found


def locate(table: Table, anchors: Array, key: tuple[str, ...], columns: tuple[str, ...]) -> tuple[Array, Array]:
    """Each one's row, or -1; and whether all of its cells are as they were. `columns` are those that it had then."""
    rows, same = np.full(len(anchors), -1), np.zeros(len(anchors), bool)
    if table.rows and all(map(table.find, columns)):
        _, order, ordered = _hashes(table, columns, False)
        first, twins = _runs(ordered, anchors["cells"])
        same = twins == anchors["twins"]
        rows[same] = order[(first + anchors["twin"])[same]]
    if table.rows and key and all(map(table.find, key)):
        _, order, ordered = _hashes(table, key, True)
        first, matches = _runs(ordered, anchors["key"])
        keyed = ~same & (anchors["key"] > 0) & (matches == 1)
        rows[keyed] = order[first[keyed]]
    return rows, same

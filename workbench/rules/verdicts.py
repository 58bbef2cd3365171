"""Runs one condition over a table, and remembers the answer for as long as nothing that it depends on changes."""

import threading
from array import array
from collections import OrderedDict
from dataclasses import dataclass, replace
from datetime import datetime
from weakref import WeakKeyDictionary

import numpy as np
from pyroaring import BitMap, FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.storage import ParquetFile
from workbench.core.table import TableData, Tables
from workbench.engines import duck
from workbench.sources.grid import Numbers, numbers_of
from workbench.sources.table import row_numbers
from workbench.sparksql.scope import Context
from workbench.sparksql.translate import RowTest, translate_test
from workbench.sparksql.tree import Sql, clause

REMEMBERED_PER_TABLE = 1_000
_FEW_ROWS = 100_000


@dataclass(frozen=True)
class Verdict:
    passed: int
    blank: int
    failing: FrozenBitMap
    """Row numbers, from 0."""
    versions: tuple[tuple[str, str], ...] = ()
    """The other tables that it read."""
    instant: datetime | None = None
    """Set if it read the clock."""

    def is_current(self, tables: Tables, clock: Clock) -> bool:
        same = all(
            (found := tables.find(name)) is not None and found.version == version for name, version in self.versions
        )
        return same and self.instant in (None, clock.now)


_lock = threading.Lock()
_remembered: WeakKeyDictionary[TableData, OrderedDict[tuple[object, ...], Verdict]] = WeakKeyDictionary()


def judge(table: TableData, condition: str, where: str, blanks_fail: bool, tables: Tables, clock: Clock) -> Verdict:
    if isinstance(table.storage, ParquetFile):
        table.storage.check_unchanged()
    key = condition, where, blanks_fail, clock.timezone
    with _lock:
        known = _remembered.setdefault(table, OrderedDict())
        verdict = known.get(key)
    if verdict is None or not verdict.is_current(tables, clock):
        context = Context(tables, clock, is_rule=True)
        verdict = _run(translate_test(condition, where, table, context), blanks_fail, clock)
        versions = tuple((name, read.version) for name, read in context.tables_read.items())
        verdict = replace(verdict, versions=versions, instant=clock.now if context.reads_clock else None)
    with _lock:
        known[key] = verdict
        known.move_to_end(key)
        if len(known) > REMEMBERED_PER_TABLE:
            known.popitem(last=False)
    return verdict


def _run(test: RowTest, blanks_fail: bool, clock: Clock) -> Verdict:
    rows = test.outcomes(_repeated_hashes(test, clock))
    blank = Sql("FALSE" if blanks_fail else "blank")
    query = clause(
        "SELECT count(*), count(*) FILTER (WHERE passes), "
        "list(CAST(r AS UINTEGER)) FILTER (WHERE NOT coalesce(passes, {})) FROM ({})",
        blank,
        rows,
    )
    judged, passed, failing = (column[0] for column in duck.fetch(query, clock.timezone).columns)
    failed = bitmap(numbers_of(failing.values)) if failing.is_valid else FrozenBitMap()
    return Verdict(passed.as_py(), judged.as_py() - passed.as_py() - len(failed), failed)


def _repeated_hashes(test: RowTest, clock: Clock) -> Sql | None:
    """Sorting the keys' hashes finds the few rows that may share a key far sooner than a window does."""
    total = test.scan.table.rows
    if not test.key_count or total < _FEW_ROWS:
        return None
    hashes, size = np.empty(total, np.uint64), 0
    for piece in duck.stream(test.key_hashes(), clock.timezone):
        hashes[size : size + piece.num_rows] = numbers_of(piece[0])
        size += piece.num_rows
    hashes = hashes[:size]
    hashes.sort()
    repeated = hashes[1:][hashes[1:] == hashes[:-1]]
    return clause("SELECT c0 FROM {}", row_numbers(repeated)) if len(repeated) * 4 < total else None


def bitmap(rows: Numbers) -> FrozenBitMap:
    return FrozenBitMap(array("I", rows.astype(np.uint32, copy=False).tobytes()))


def numbers(rows: BitMap | FrozenBitMap) -> Numbers:
    return np.frombuffer(rows.to_array(), np.uint32) if rows else np.zeros(0, np.uint32)

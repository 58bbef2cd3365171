"""Runs one condition over a table, and remembers the answer for as long as nothing that it depends on changes."""

import threading
from array import array
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar, cast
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
from workbench.sparksql.tree import Sql, clause, listed

T = TypeVar("T")
REMEMBERED_PER_TABLE = 1_000
_FEW_ROWS = 100_000


@dataclass(frozen=True)
class Verdict:
    passed: int
    blank: int
    failing: FrozenBitMap
    """Row numbers, from 0."""
    passing: FrozenBitMap | None = None
    blanks: FrozenBitMap | None = None
    """These two only where they were asked for."""


@dataclass(frozen=True)
class _Answer:
    value: Any
    versions: dict[str, str]
    """The other tables that it read."""
    instant: datetime | None
    """Set if it read the clock."""

    def is_current(self, tables: Tables, clock: Clock) -> bool:
        same = all(getattr(tables.find(name), "version", "") == version for name, version in self.versions.items())
        return same and self.instant in (None, clock.now)


_lock = threading.Lock()
_answers: WeakKeyDictionary[TableData, OrderedDict[tuple[object, ...], _Answer]] = WeakKeyDictionary()


def remembered(
    table: TableData, key: tuple[object, ...], tables: Tables, clock: Clock, work: Callable[[Context], T]
) -> T:
    """What `work` gives, or gave last time. The context that it translates with notes what that depends on."""
    if isinstance(table.storage, ParquetFile):
        table.storage.check_unchanged()
    key = (*key, clock.timezone)
    with _lock:
        known = _answers.setdefault(table, OrderedDict())
        answer = known.get(key)
    if answer is None or not answer.is_current(tables, clock):
        context = Context(tables, clock, is_rule=True)
        value = work(context)
        versions = {name: read.version for name, read in context.tables_read.items()}
        answer = _Answer(value, versions, clock.now if context.reads_clock else None)
    with _lock:
        known[key] = answer
        known.move_to_end(key)
        if len(known) > REMEMBERED_PER_TABLE:
            known.popitem(last=False)
    return cast(T, answer.value)


def judge(
    table: TableData,
    condition: str,
    where: str,
    blanks_fail: bool,
    tables: Tables,
    clock: Clock,
    *,
    all_rows: bool = False,
) -> Verdict:
    """With `all_rows` it also says which rows passed and which were blank."""

    def work(context: Context) -> Verdict:
        test = translate_test(condition, where, table, context)
        blank = Sql("FALSE" if blanks_fail else "blank")
        wanted = [clause("NOT coalesce(passes, {})", blank)]
        wanted += [Sql("passes"), clause("passes IS NULL AND {}", blank)] * all_rows
        lists = listed(clause("list(CAST(r AS UINTEGER)) FILTER (WHERE {})", part) for part in wanted)
        query = clause(
            "SELECT count(*), count(*) FILTER (WHERE passes), {} FROM ({})",
            lists,
            test.outcomes(_repeated_hashes(test, clock)),
        )
        judged, passed, *found = (column[0] for column in duck.fetch(query, clock.timezone).columns)
        failing, *others = (bitmap(numbers_of(rows.values)) if rows.is_valid else FrozenBitMap() for rows in found)
        return Verdict(passed.as_py(), judged.as_py() - passed.as_py() - len(failing), failing, *others)

    return remembered(table, ("rows", condition, where, blanks_fail, all_rows), tables, clock, work)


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

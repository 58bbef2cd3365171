"""Runs one condition over a table, and remembers the answer for as long as nothing that it depends on changes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import SqlError
from workbench.core.storage import ParquetFile, numbers_of
from workbench.core.table import TableData, Tables
from workbench.engines import duck
from workbench.sources.row_sets import InClusterRows, bitmap, note_size, row_numbers, sizes, union
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Context
from workbench.sparksql.translate import RowTest, translate_test
from workbench.sparksql.tree import TRUE, Sql, clause, holds, listed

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
        if table.storage.engine:
            passing, failing, blanks = _in_cluster(test, blanks_fail, clock)
            _count_together([(test, (passing, failing, blanks))])
            return Verdict(len(passing), len(blanks), failing.as_bitmap, passing.as_bitmap, blanks.as_bitmap)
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
        failed, *others = (bitmap(numbers_of(rows.values)) if rows.is_valid else FrozenBitMap() for rows in found)
        return Verdict(passed.as_py(), judged.as_py() - passed.as_py() - len(failed), failed, *others)

    return remembered(table, ("rows", condition, where, blanks_fail, all_rows), tables, clock, work)


def judge_together(table: TableData, asked: Iterable[tuple[str, str, bool]], tables: Tables, clock: Clock) -> None:
    """Counts for all of these in one pass over a table in a cluster, so that `judge` finds its answers there.

    If that fails, each is left to be counted by itself, and a broken one breaks only itself.
    """
    found = []
    for condition, where, blanks_fail in asked:
        with suppress(SqlError):
            test = translate_test(condition, where, table, Context(tables, clock, is_rule=True))
            found.append((test, _in_cluster(test, blanks_fail, clock)))
    with suppress(SqlError):
        _count_together(found)


def _in_cluster(test: RowTest, blanks_fail: bool, clock: Clock) -> list[InClusterRows]:
    """The rows that pass, that fail, and that are blank."""
    return InClusterRows.by(test.scan, test.state(blanks_fail), [f"{{}} <=> {n}" for n in range(3)], clock.timezone)


def _count_together(found: Sequence[tuple[RowTest, Sequence[InClusterRows]]]) -> None:
    """Where no row is left out, those that pass are the rest."""
    wanted = [rows for test, sets in found for rows in sets[test.kept.sql == TRUE :]]
    sizes([*wanted, union(sets[1] for _, sets in found)])
    for test, (passing, failing, blanks) in found:
        if test.kept.sql == TRUE:
            note_size(passing, test.scan.table.rows - len(failing) - len(blanks))


def rows_in(table: TableData, query: Sql, timezone: str = "UTC") -> FrozenBitMap:
    """The set of the rows whose numbers a query gives."""
    if table.storage.engine:
        return InClusterRows.where(Scan(table), holds("t.r IN ({})", query), timezone).as_bitmap
    return bitmap(numbers_of(duck.fetch(query, timezone)[0]))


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

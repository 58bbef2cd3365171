"""Runs conditions over a table, and remembers each answer for as long as nothing that it depends on changes."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import SqlError
from workbench.core.jobs import side_by_side
from workbench.core.storage import ParquetFile, numbers_of
from workbench.core.table import TableData, Tables
from workbench.engines import duck
from workbench.rules.passes import Verdict, verdicts
from workbench.sources.row_sets import InClusterRows, bitmap
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Context
from workbench.sparksql.translate import RowTest, translate_test
from workbench.sparksql.tree import Sql, holds

T = TypeVar("T")
Key = tuple[object, ...]
REMEMBERED_PER_TABLE = 5_000
# Each one's failing rows are held as a list until the pass ends.
MOST_IN_ONE_PASS = 8


class Asked(NamedTuple):
    condition: str
    where: str = ""
    blanks_fail: bool = False
    all_rows: bool = False
    """Whether it is also wanted which rows passed and which were blank."""


@dataclass(frozen=True)
class _Answer:
    value: Any
    versions: dict[str, str]
    """The other tables that it read."""
    instant: datetime | None
    """Set if it read the clock."""
    positions: frozenset[int] | None
    """The stored columns that it read, where that is known."""

    def is_current(self, tables: Tables, clock: Clock) -> bool:
        same = all(getattr(tables.find(name), "version", "") == version for name, version in self.versions.items())
        return same and self.instant in (None, clock.now)


_lock = threading.Lock()
_answers: WeakKeyDictionary[TableData, OrderedDict[Key, _Answer]] = WeakKeyDictionary()


def _known(table: TableData, key: Key, tables: Tables, clock: Clock) -> _Answer | None:
    if isinstance(table.storage, ParquetFile):
        table.storage.check_unchanged()
    with _lock:
        known = _answers.setdefault(table, OrderedDict())
        if answer := known.get(key := (*key, clock.timezone)):
            known.move_to_end(key)
    return answer if answer and answer.is_current(tables, clock) else None


def _remember(table: TableData, key: Key, context: Context, value: T, test: RowTest | None = None) -> T:
    versions = {name: read.version for name, read in context.tables_read.items()}
    with _lock:
        known = _answers[table]
        instant = context.clock.now if context.reads_clock else None
        known[*key, context.clock.timezone] = _Answer(value, versions, instant, test.scan.positions if test else None)
        if len(known) > REMEMBERED_PER_TABLE:
            known.popitem(last=False)
    return value


def remembered(table: TableData, key: Key, tables: Tables, clock: Clock, work: Callable[[Context], T]) -> T:
    """What `work` gives, or gave last time. The context that it translates with notes what that depends on."""
    if answer := _known(table, key, tables, clock):
        return cast(T, answer.value)
    context = Context(tables, clock, is_rule=True)
    return _remember(table, key, context, work(context))


def carry_over(before: TableData, after: TableData, edited: Collection[str]) -> None:
    """To a table with the same rows, the verdicts that rest on none of the columns that are edited or read anew."""
    changed = (c for c in before.columns if c.name in edited or after.find(c.name) != c)
    stale = {at for column in changed for at in (column.value_at, column.text_at)}
    with _lock:
        known = _answers.get(before, OrderedDict()).items()
        same = {key: answer for key, answer in known if answer.positions and not answer.positions & stale}
        _answers.setdefault(after, OrderedDict()).update(same)


def _test(table: TableData, asked: Asked, context: Context) -> RowTest:
    return translate_test(asked.condition, asked.where, table, context, blanks_fail=asked.blanks_fail)


def judge(table: TableData, asked: Asked, tables: Tables, clock: Clock) -> Verdict:
    def work(context: Context) -> Verdict:
        return verdicts([_test(table, asked, context)], clock.timezone, all_rows=asked.all_rows)[0]

    return remembered(table, ("rows", *asked), tables, clock, work)


def judge_together(table: TableData, wanted: Iterable[Asked], tables: Tables, clock: Clock) -> None:
    """Works out ahead what `judge` will be asked: in one pass on a cluster, and here in one for the same columns.

    If a pass fails, each of its conditions is left to `judge`, so that a broken one breaks only itself.
    """
    alike: defaultdict[object, list[tuple[Asked, Context, RowTest]]] = defaultdict(list)
    for asked in dict.fromkeys(wanted):
        if not _known(table, ("rows", *asked), tables, clock):
            with suppress(SqlError):
                test = _test(table, asked, context := Context(tables, clock, is_rule=True))
                shares = (test.scan.positions, asked.all_rows) if test.by_itself else asked
                alike[None if table.storage.engine else shares].append((asked, context, test))

    def one_pass(batch: list[tuple[Asked, Context, RowTest]]) -> None:
        with suppress(SqlError):
            found = verdicts([test for *_, test in batch], clock.timezone, all_rows=batch[0][0].all_rows)
            for (asked, context, test), verdict in zip(batch, found, strict=True):
                _remember(table, ("rows", *asked), context, verdict, test)

    most = REMEMBERED_PER_TABLE if table.storage.engine else MOST_IN_ONE_PASS
    batches = [group[n : n + most] for group in alike.values() for n in range(0, len(group), most)]
    side_by_side("Checking the rules", one_pass, batches)


def rows_in(table: TableData, query: Sql, timezone: str = "UTC") -> FrozenBitMap:
    """The set of the rows whose numbers a query gives."""
    if table.storage.engine:
        return InClusterRows.where(Scan(table), holds("t.r IN ({})", query), timezone).as_bitmap
    return bitmap(numbers_of(duck.fetch(query, timezone)[0]))

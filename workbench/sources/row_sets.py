"""Sets of a table's rows. On this machine one is a bitmap of their numbers, and in a cluster a test that picks them."""

from __future__ import annotations

import hashlib
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from pyroaring import BitMap, FrozenBitMap

from workbench.core.errors import EngineError
from workbench.core.storage import InMemory, Numbers, Storage, arrow_numbers, numbers_of
from workbench.core.table import TableData
from workbench.engines import run
from workbench.sparksql.for_spark import rendered
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import FALSE, TRUE, Spark, Sql, clause, holds, listed, literal, source

MOST_LISTED = 2_000
_sizes: WeakKeyDictionary[Storage, dict[str, int]] = WeakKeyDictionary()


def bitmap(rows: Numbers) -> FrozenBitMap:
    return FrozenBitMap(array("I", rows.astype(np.uint32, copy=False).tobytes()))


def numbers(rows: BitMap | FrozenBitMap) -> Numbers:
    return np.frombuffer(rows.to_array(), np.uint32) if rows else np.zeros(0, np.uint32)


def row_numbers(numbers: np.ndarray[Any, Any]) -> Sql:
    """A relation whose column c0 holds these numbers."""
    return source(InMemory.of(pa.Table.from_arrays([arrow_numbers(numbers)], ["row"])))


def is_among(row: Sql, wanted: np.ndarray[Any, Any]) -> Sql:
    if len(wanted) > MOST_LISTED:
        return holds("{} IN (SELECT c0 FROM {})", row, row_numbers(wanted.astype(np.int64)))
    return holds("{} IN ({})", row, listed(map(literal, wanted.tolist() or [-1])))  # a reader can then skip the rest


def check_few(rows: int) -> None:
    from workbench.engines.spark import MOST_MOVED_ROWS

    if rows > MOST_MOVED_ROWS:
        raise EngineError(
            f"That would bring {rows:,} rows back from the cluster, and {MOST_MOVED_ROWS:,} is the limit. Ask for "
            "fewer, or write them to Parquet or to a table there."
        )


@dataclass(frozen=True, eq=False)
class InClusterRows:
    """It has those methods of a bitmap that results and steps use, and only counts and pages come back for them.

    It is no subclass, so that anything else fails loudly where it would find an empty bitmap.
    """

    scan: Scan
    facts: Mapping[str, Sql]
    """What is worked out for each row, by name. They may hold windows and subqueries."""
    test: str
    """Spark SQL on the facts, which is never NULL."""
    timezone: str = "UTC"

    @classmethod
    def by(cls, scan: Scan, fact: Sql, tests: Iterable[str], timezone: str = "UTC") -> list[InClusterRows]:
        """One set for each test, which has {} for the fact."""
        # Sizes are remembered by this name, so it stands for the readings and the other tables too.
        meaning = timezone + rendered(scan.select([fact]), scan.table.storage.engine.view_of)
        name = f"f{hashlib.sha256(meaning.encode()).hexdigest()[:16]}"
        return [cls(scan, {name: fact}, test.format(name), timezone) for test in tests]

    @classmethod
    def where(cls, scan: Scan, condition: Sql, timezone: str = "UTC") -> InClusterRows:
        return cls.by(scan, condition, ["{} <=> TRUE"], timezone)[0]

    @classmethod
    def of(cls, table: TableData, rows: Any) -> InClusterRows:
        """Any set of rows, as one of this table. Tables that go row for row have the same numbers."""
        scan = Scan(table)
        if isinstance(rows, cls):
            if rows.scan.table.storage is table.storage and rows.scan.reads_as(table):
                return rows
            return cls.where(scan, holds("t.r IN ({})", rows.select([Sql("r")])), rows.timezone)
        if len(rows) in (0, table.rows):
            return cls(scan, {}, (TRUE if rows else FALSE).text)
        return cls.where(scan, is_among(scan.row, numbers(rows)))

    @property
    def as_bitmap(self) -> FrozenBitMap:
        return cast(FrozenBitMap, self)

    def combined(self, template: str, *others: Any) -> InClusterRows:
        """`template` joins the tests of this set and the others."""
        sets = [self, *(self.of(self.scan.table, rows) for rows in others)]
        facts = {name: fact for rows in sets for name, fact in rows.facts.items()}
        timezone = next((rows.timezone for rows in sets if rows.timezone != "UTC"), "UTC")
        test = template.format(
            *(f"({rows.test})" if re.search(" (AND|OR) |^NOT", rows.test) else rows.test for rows in sets)
        )
        return InClusterRows(Scan.of_all([rows.scan for rows in sets]), facts, test, timezone)

    def select(self, columns: Sequence[Sql], rest: Sql | None = None, **more: Sql) -> Sql:
        """Of these rows. The columns can name r, the facts, and `more` that is worked out beside those."""
        facts = (clause(f"{{}} AS {name}", fact) for name, fact in {**self.facts, **more}.items())
        rows = self.scan.select([self.scan.row, *facts])
        return clause("SELECT {} FROM ({}) WHERE {} {}", listed(columns), rows, Spark(self.test), rest or Sql(""))

    def page(self, start: int, stop: int, order: Sequence[Sql] = (), **more: Sql) -> Numbers:
        check_few(stop - start)
        rest = clause("ORDER BY {} LIMIT {} OFFSET {}", listed([*order, Sql("r")]), max(stop - start, 0), start)
        return numbers_of(run.fetch(self.select([Sql("r")], rest, **more), self.timezone)[0])

    def __len__(self) -> int:
        return sizes([self])[0]

    def __getitem__(self, span: slice) -> FrozenBitMap:
        return bitmap(self.page(*span.indices(len(self))[:2]))

    def __iter__(self) -> Iterator[int]:
        return iter(self[:])

    def to_array(self) -> array[int]:
        return self[:].to_array()

    def __or__(self, other: Any) -> InClusterRows:
        return self.combined("{} OR {}", other)

    def __and__(self, other: Any) -> InClusterRows:
        return self.combined("{} AND {}", other)

    def __sub__(self, other: Any) -> InClusterRows:
        return self.combined("{} AND NOT {}", other)

    def flip(self, start: int, stop: int) -> InClusterRows:
        assert (start, stop) == (0, self.scan.table.rows)
        return self.combined("NOT {}")


def _together(sets: Sequence[Any]) -> tuple[InClusterRows, list[InClusterRows]]:
    """All rows with the facts of every set, and the sets as tests of those."""
    table = next(rows.scan.table for rows in sets if isinstance(rows, InClusterRows))
    own = [InClusterRows.of(table, rows) for rows in sets]
    return own[0].combined("TRUE", *own[1:]), own


def _known_sizes(table: TableData) -> dict[str, int]:
    return _sizes.setdefault(table.storage, {TRUE.text: table.rows, FALSE.text: 0})


def sizes(sets: Sequence[Any]) -> list[int]:
    """In a cluster, those that are not known yet are counted in one pass."""
    if not any(isinstance(rows, InClusterRows) for rows in sets):
        return list(map(len, sets))
    _, own = _together(sets)
    known = _known_sizes(own[0].scan.table)
    if missing := list({rows.test: rows for rows in own if rows.test not in known}.values()):
        whole, _ = _together(missing)
        (found,) = run.fetch_rows(whole.select([Spark(f"count_if({rows.test})") for rows in missing]), whole.timezone)
        known.update(zip((rows.test for rows in missing), found, strict=True))
    return [known[rows.test] for rows in own]


def note_size(rows: InClusterRows, size: int) -> None:
    """Where it follows from others."""
    _known_sizes(rows.scan.table)[rows.test] = size


def drawn(rows: Any, most: int) -> Numbers:
    """Some at random, the same each time."""
    if isinstance(rows, InClusterRows):
        return rows.page(0, min(most, len(rows)), [Spark("hash(r)")])
    return np.random.default_rng(0).choice(numbers(rows), min(most, len(rows)), replace=False)


def every_row(table: TableData) -> FrozenBitMap:
    if table.storage.engine:
        return InClusterRows(Scan(table), {}, TRUE.text).as_bitmap
    return FrozenBitMap(range(table.rows))


def union(sets: Iterable[Any]) -> FrozenBitMap:
    given = list(sets)
    there = {rows.test: rows for rows in given if isinstance(rows, InClusterRows)}
    here = FrozenBitMap.union(FrozenBitMap(), *(rows for rows in given if not isinstance(rows, InClusterRows)))
    if not there:
        return here
    first, *others = (there[test] for test in sorted(there))  # in one order, so that its size is found again
    rest = [*others, *[here] * bool(here)]
    return (first.combined(" OR ".join(["{}"] * (len(rest) + 1)), *rest) if rest else first).as_bitmap


def among(sets: Sequence[Any], wanted: FrozenBitMap) -> list[FrozenBitMap]:
    """Each set's rows within a page."""
    if not any(isinstance(rows, InClusterRows) for rows in sets):
        return [rows & wanted for rows in sets]
    whole, own = _together(sets)
    query = (whole & wanted).select([Sql("r"), *(Spark(rows.test) for rows in own)])
    found, *hits = run.fetch(query, whole.timezone).columns
    return [bitmap(numbers_of(found.filter(hit))) for hit in hits]


def with_hits(table: TableData, sets: Mapping[str, Any]) -> tuple[Sql, str]:
    """For a table in a cluster: a query of its stored columns, the names of the sets that each row is in, and r.

    It comes with the time zone that it must run in.
    """
    whole, own = _together([every_row(table), *sets.values()])
    stored = {f"c{n}": whole.scan.stored(n) for n in range(table.storage.width)}
    names = (Spark(f"if({rows.test}, {{}}, NULL)", (literal(name),)) for name, rows in zip(sets, own[1:], strict=True))
    hits = (
        Spark("CAST(array_compact(array({})) AS ARRAY<STRING>)", (listed(names),))
        if sets
        else Spark("CAST(array() AS ARRAY<STRING>)")
    )
    columns = [*map(Sql, stored), clause(f"{{}} AS c{len(stored)}", hits), Sql("r")]
    return whole.select(columns, **stored), whole.timezone

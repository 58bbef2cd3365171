"""What a profile says of whole rows: duplicates, candidate keys, and blanks that come together."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.jobs import checkpoint
from workbench.core.table import GivenTables, TableData
from workbench.engines import run
from workbench.profiling.facts import ColumnProfile, TableProfile
from workbench.profiling.sample import Sample, key_parts
from workbench.rules.limits import name_of
from workbench.rules.verdicts import Asked, judge, rows_in
from workbench.sources.row_sets import is_among, numbers
from workbench.sources.table import Table
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause, listed

KEY_PARTS = 12
"""A key of two or three columns is looked for among this many."""
MOST_JOINT_KEYS = 3


def profile_rows(table: Table, columns: Sequence[ColumnProfile]) -> TableProfile:
    columns = [found for found in columns if not table.column(found.name).is_flag]
    keys = [[found.name] for found in columns if found.is_key]
    checkpoint("Looking for duplicate rows")
    extra, with_copies = (0, 0) if keys or not columns else _duplicates(table, columns)
    if not extra:
        checkpoint("Looking for keys")
        keys += _joint_keys(table, columns)
    return TableProfile(extra, with_copies, keys, _blank_together(table, columns))


def partition(table: TableData, names: Sequence[str]) -> str:
    """Spark SQL that puts rows together which are the same in these columns."""
    cells = (f"cast({name_of(n)} AS string)" if table.column(n).undecided else name_of(n) for n in names)
    return f"PARTITION BY {', '.join(cells)}"


def _repeated(table: Table, names: Sequence[str]) -> FrozenBitMap:
    alone = f"count(*) OVER ({partition(table, names)}) = 1"
    return judge(table, Asked(alone), GivenTables({}), Clock()).failing


def _duplicates(table: Table, columns: Sequence[ColumnProfile]) -> tuple[int, int]:
    scan, among = Scan(table), Sql("TRUE")
    telling = sorted(columns, key=lambda found: -found.distinct)[:3]
    if (
        len(columns) > 3
        and not table.storage.engine
        and math.prod(found.distinct for found in telling) > 100 * table.rows
    ):
        # Rows that differ in these need not be read any further.
        if not (alike := _repeated(table, [found.name for found in telling])):
            return 0, 0
        among = is_among(scan.row, numbers(alike))
    cells = listed(part for found in columns for part in key_parts(scan, table.column(found.name)))
    sets = scan.select([Sql("count(*) AS n")], clause("WHERE {} GROUP BY {} HAVING n > 1", among, cells))
    ((extra, with_copies),) = run.fetch_rows(clause("SELECT sum(n - 1), sum(n) FROM ({})", sets))
    return extra or 0, with_copies or 0


def joint_candidates(columns: Sequence[ColumnProfile]) -> Iterator[list[str]]:
    """Pairs and then triples that could tell the rows apart, without amounts and without what nearly does so alone."""
    parts = [
        found
        for found in columns
        if found.type in ("text", "integer", "date", "timestamp")
        and not found.blank
        and 1 < found.distinct < 0.9 * found.rows
    ]
    parts = sorted(parts, key=lambda found: found.semantic != "id")[:KEY_PARTS]
    for size in (2, 3):
        for chosen in combinations(parts, size):
            if math.prod(found.distinct for found in chosen) >= 0.9 * chosen[0].rows:
                yield [found.name for found in sorted(chosen, key=list(columns).index)]


def _joint_keys(table: Table, columns: Sequence[ColumnProfile]) -> list[list[str]]:
    """Only a few that hold in the first rows are tried on all, and three columns only where fewer will not do."""
    sample, keys = Sample(table, stretches=1), list[list[str]]()
    single = any(found.is_key for found in columns)
    likely = (
        names
        for names in joint_candidates(columns)
        if (len(names) == 2 or not (keys or single)) and not sample.repeats(names)
    )
    for names in islice(likely, MOST_JOINT_KEYS):
        keys += [] if _repeated(table, names) else [names]
    return keys


def _blank_together(table: Table, columns: Sequence[ColumnProfile]) -> list[tuple[list[str], int]]:
    """Sets of columns in which each one's blanks go with the others', far more than by chance."""
    partly = sorted((found for found in columns if 1 < found.blank < found.rows), key=lambda found: -found.blank)
    known: dict[str, FrozenBitMap] = {}

    def blanks(name: str) -> FrozenBitMap:
        if name not in known:
            checkpoint("Comparing blanks")
            scan = Scan(table)
            blank = scan.cell(table.column(name)).blank
            known[name] = rows_in(table, scan.select([scan.row], clause("WHERE {}", blank)))
        return known[name]

    def linked(a: int, b: int, both: int) -> bool:
        """Whether the correlation of being blank is at least a half."""
        rows = table.rows
        return both > 1 and both * rows - a * b >= 0.5 * math.sqrt(a * b * (rows - a) * (rows - b))

    groups = []
    while partly:
        names, shared = [partly.pop(0).name], None
        for found in list(partly):
            size = len(shared) if shared is not None else next(c.blank for c in columns if c.name == names[0])
            if linked(size, found.blank, min(size, found.blank)):
                both = (blanks(names[0]) if shared is None else shared) & blanks(found.name)
                if linked(size, found.blank, len(both)):
                    names, shared = [*names, found.name], both
                    partly.remove(found)
        if shared:
            groups.append((sorted(names, key=table.names.index), len(shared)))
    return sorted(groups, key=lambda group: -group[1])

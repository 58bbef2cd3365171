"""A table's rows, split by the values of some columns."""

from collections.abc import Sequence
from functools import partial

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import RuleError
from workbench.core.storage import numbers_of
from workbench.core.table import GivenTables
from workbench.core.types import BIGINT
from workbench.core.words import listing
from workbench.engines import run
from workbench.rules.verdicts import remembered
from workbench.sources.row_sets import InClusterRows, bitmap
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Context
from workbench.sparksql.tree import Spark, Sql, clause, expr, listed, when

MOST_GROUPS = 10_000
Groups = dict[tuple[str | None, ...], FrozenBitMap]


def groups_of(table: Table, columns: list[str]) -> Groups:
    """Each group's rows, under its first row's cells, in the order of those. Blanks make a group of their own."""
    key = ("groups", *(table.column(name).name for name in columns))
    return remembered(table, key, GivenTables({}), Clock(), partial(_split, table, columns))


def shares(groups: Groups, sets: Sequence[FrozenBitMap]) -> list[list[int]]:
    """For each group, its number of rows, and then how many of those are in each set."""
    first = next(iter(groups.values()), None)
    if not isinstance(first, InClusterRows):
        return [[len(rows), *map(rows.intersection_cardinality, sets)] for rows in groups.values()]
    own = [InClusterRows.of(first.scan.table, rows) for rows in sets]
    whole, (group,) = first.combined("TRUE", *own), first.facts
    counts = [Sql("count(*)"), *(Spark(f"count_if({rows.test})") for rows in own)]
    return list(
        map(list, run.fetch_rows(whole.select(counts, Sql(f"GROUP BY {group} ORDER BY {group}")), whole.timezone))
    )


def _split(table: Table, columns: list[str], _: Context) -> Groups:
    scan = Scan(table)
    cells = [scan.cell(table.column(name)) for name in columns]
    labels = [
        clause(
            "arg_min_null({}, t.r)",
            when(cell.blank, Sql("CAST(NULL AS VARCHAR)"), typed_text(scan, table.column(name))),
        )
        for name, cell in zip(columns, cells, strict=True)
    ]
    keys = listed(part for cell in cells for part in cell.key)
    rest = clause("GROUP BY {} ORDER BY min(t.r) LIMIT {}", keys, MOST_GROUPS + 1)
    members = Sql("min(t.r)" if table.storage.engine else "list(CAST(t.r AS UINTEGER))")
    rows, *values = run.fetch(scan.select([members, *labels], rest)).columns
    if len(rows) > MOST_GROUPS:
        raise RuleError(f"Grouping by {listing(columns)} gives over {MOST_GROUPS:,} groups, which is the limit.")
    names = zip(*(column.to_pylist() for column in values), strict=True)
    if table.storage.engine:  # a group is known by its first row
        first = expr(BIGINT, "min(t.r) OVER (PARTITION BY {})", keys)
        sets = InClusterRows.by(scan, first, [f"{{}} = {row}" for row in rows.to_pylist()])
        return {name: members.as_bitmap for name, members in zip(names, sets, strict=True)}
    return {name: bitmap(numbers_of(members.values)) for name, members in zip(names, rows, strict=True)}

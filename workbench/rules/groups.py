"""A table's rows, split by the values of some columns."""

from functools import partial

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import RuleError
from workbench.core.table import GivenTables
from workbench.core.words import listing
from workbench.engines import duck
from workbench.rules.verdicts import bitmap, remembered
from workbench.sources.grid import numbers_of
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Context
from workbench.sparksql.tree import Sql, clause, listed, when

MOST_GROUPS = 10_000
Groups = dict[tuple[str | None, ...], FrozenBitMap]


def groups_of(table: Table, columns: list[str]) -> Groups:
    """Each group's rows, under its first row's cells, in the order of those. Blanks make a group of their own."""
    key = ("groups", *(table.column(name).name for name in columns))
    return remembered(table, key, GivenTables({}), Clock(), partial(_split, table, columns))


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
    rows, *values = duck.fetch(scan.select([Sql("list(CAST(t.r AS UINTEGER))"), *labels], rest)).columns
    if len(rows) > MOST_GROUPS:
        raise RuleError(f"Grouping by {listing(columns)} gives over {MOST_GROUPS:,} groups, which is the limit.")
    names = zip(*(column.to_pylist() for column in values), strict=True)
    return {name: bitmap(numbers_of(members.values)) for name, members in zip(names, rows, strict=True)}

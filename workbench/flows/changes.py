"""Which cells a step has changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pyroaring import FrozenBitMap

from workbench.core.storage import numbers_of
from workbench.core.words import counted, listing
from workbench.engines import duck
from workbench.sources.row_sets import InClusterRows, among, bitmap, sizes, union
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause, holds, listed


@dataclass(frozen=True)
class Changes:
    before: Table
    """Row for row with the step's output."""
    cells: Mapping[str, FrozenBitMap]
    """The changed rows of each column."""

    @property
    def count(self) -> int:
        return sum(map(len, self.cells.values()))

    @property
    def rows(self) -> FrozenBitMap:
        return union(self.cells.values())

    def __str__(self) -> str:
        parts = [f"{len(rows):,} in {name}" for name, rows in self.cells.items() if rows]
        return f"Changed {counted(self.count, 'cell')}" + f": {listing(parts)}" * bool(parts[1:]) + "."

    def earlier(self, rows: list[int]) -> dict[tuple[int, str], str | None]:
        """What the changed cells of some rows were, by their places among those rows."""
        found = zip(self.cells, among(list(self.cells.values()), FrozenBitMap(rows)), strict=True)
        wanted = {name: [n for n, row in enumerate(rows) if row in changed] for name, changed in found}
        typed = self.before.pick(rows).as_typed().to_pydict() if any(wanted.values()) else {}
        return {(n, name): typed[name][n] if name in typed else None for name, places in wanted.items() for n in places}


def compared(before: Table, after: Table, columns: Iterable[str]) -> Changes:
    """As they would be typed. A new column's cells were blank."""
    names = [after.column(name).name for name in columns]

    def texts(table: Table) -> Sql:
        scan = Scan(table)
        cells = (typed_text(scan, found) if (found := table.find(name)) else Sql("NULL") for name in names)
        return scan.select([scan.row, *(clause(f"{{}} AS t{n}", cell) for n, cell in enumerate(cells))])

    if not (after.rows and names):
        return Changes(before, dict.fromkeys(names, FrozenBitMap()))
    if after.storage.engine:
        differ = "t.r IN (SELECT r FROM ({}) a JOIN ({}) b USING (r) WHERE a.t{} IS DISTINCT FROM b.t{})"
        tests = (holds(differ, texts(before), texts(after), n, n) for n in range(len(names)))
        sizes(sets := [InClusterRows.where(Scan(after), test).as_bitmap for test in tests])
        return Changes(before, dict(zip(names, sets, strict=True)))
    lists = (
        Sql(f"list(CAST(a.r AS UINTEGER)) FILTER (WHERE a.t{n} IS DISTINCT FROM b.t{n})") for n in range(len(names))
    )
    found = duck.fetch(
        clause("SELECT {} FROM ({}) a POSITIONAL JOIN ({}) b", listed(lists), texts(before), texts(after))
    )
    rows = (bitmap(numbers_of(cell[0].values)) if cell[0].is_valid else FrozenBitMap() for cell in found.columns)
    return Changes(before, dict(zip(names, rows, strict=True)))

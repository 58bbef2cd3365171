"""Some of a table's rows, always the same ones. They only say what is worth trying on all rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.core.storage import Numbers, numbers_of
from workbench.core.table import Column
from workbench.core.types import DOUBLE
from workbench.engines import duck, run
from workbench.profiling.columns import has_size
from workbench.sources.table import Table
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, any_of, clause, expr, holds, listed, plain_cast, source

MOST_ROWS, MOST_CELLS = 40_000, 1_500_000


def key_parts(scan: Scan, column: Column) -> list[Sql]:
    """What makes two cells the same."""
    cell = scan.cell(column)
    return [cell.text] if column.undecided else cell.key


class Sample:
    def __init__(self, table: Table, stretches: int = 16) -> None:
        """Whole stretches are taken, which are quick to read and keep rows together that belong together."""
        size = min(MOST_ROWS, max(MOST_CELLS // max(len(table.columns), 1), 2_000)) // stretches
        self.table = table if table.rows > size * stretches else table.here()
        if table.rows > size * stretches:
            starts = [n * table.rows // stretches for n in range(stretches)]
            wanted = any_of(holds("r BETWEEN {} AND {}", start, start + size - 1) for start in starts)
            rows = clause("SELECT * EXCLUDE (r) FROM {} WHERE {}", source(table.storage), wanted)
            self.table = table.holding(run.fetch(rows))
        self.rows = self.table.rows

    @cached_property
    def codes(self) -> dict[str, Numbers]:
        """For each column, a number from 0 for each distinct cell, and -1 for a blank."""
        scan, found = Scan(self.table), {}
        hashes = [
            clause("CASE WHEN {} THEN 0 ELSE hash({}) | 1 END", scan.cell(c).blank, listed(key_parts(scan, c)))
            for c in self.table.columns
        ]
        for name, cells in zip(self.table.names, duck.fetch(scan.select(hashes)).columns, strict=True):
            seen, codes = np.unique(numbers_of(cells), return_inverse=True)
            found[name] = codes - int(len(seen) > 0 and seen[0] == 0)
        return found

    @cached_property
    def sizes(self) -> dict[str, Numbers]:
        """Numbers, and moments in days, as floats. Any other cell is NaN."""
        scan, columns = Scan(self.table), [column for column in self.table.columns if has_size(column)]
        cells = (scan.cell(column).sql for column in columns)
        sizes = (expr(DOUBLE, "epoch({}) / 86400", c) if c.type.is_temporal else plain_cast(c, DOUBLE) for c in cells)
        selected = [clause("CASE WHEN isfinite({0}) THEN {0} ELSE 'NaN' END", size) for size in sizes]
        data = duck.fetch(scan.select(selected)).columns if columns else []
        return {column.name: numbers_of(cells) for column, cells in zip(columns, data, strict=True)}

    def texts(self, name: str) -> list[str | None]:
        scan = Scan(self.table)
        return list(duck.fetch(scan.select([scan.cell(self.table.column(name)).text]))[0].to_pylist())

    def combined(self, names: Sequence[str]) -> Numbers:
        """One number for each distinct combination of up to three columns."""
        return np.asarray(sum((self.codes[name] + 1) * (self.rows + 1) ** n for n, name in enumerate(names)))

    def repeats(self, names: Sequence[str]) -> int:
        """How many rows repeat an earlier one in these columns."""
        combined = np.sort(self.combined(names))
        return int(np.count_nonzero(combined[1:] == combined[:-1]))

"""Cells that have been typed into the grid, and are yet to be saved. It has no widgets."""

from functools import partial

import numpy as np
import param

from workbench.core.words import counted
from workbench.sources.anchors import anchors_of, locate, own_columns
from workbench.sources.table import Table
from workbench.ui.browsing import Browsing
from workbench.ui.tasks import Tasks

Cells = dict[tuple[int, str], str | None]
"""By row, from 1, and column."""


class TypedCells(param.Parameterized):
    cells = param.Dict({}, doc="Those of the open table.")
    allowed = param.Boolean(False)

    def __init__(self, browsing: Browsing, tasks: Tasks) -> None:
        super().__init__()
        self._browsing, self._tasks = browsing, tasks
        self._kept: dict[str, tuple[Table, Cells]] = {}
        browsing.param.watch(self._follow, "result")

    @property
    def any(self) -> bool:
        return any(cells for _, cells in self._kept.values())

    def type(self, version: str, row: int, column: str, text: str | None, same: bool) -> None:
        """`same` says that the text is what the cell has anyway."""
        table = self._browsing.result.table
        if version != table.version or self._kept.get(table.name, (table,))[0] is not table:
            self._tasks.tell("The table has just changed, so that was not taken. Type it again.", "error")
            return
        others = {place: cell for place, cell in self.cells.items() if place != (row, column)}
        self._keep(table, others if same else others | {(row, column): text})

    def discard(self) -> None:
        self._keep(self._browsing.result.table, {})

    def _keep(self, table: Table, cells: Cells) -> None:
        self._kept.pop(table.name, None)
        self._kept |= {table.name: (table, cells)} if cells else {}
        if self._browsing.result.table.name == table.name:
            self.cells = cells

    async def _follow(self, *_: object) -> None:
        table = self._browsing.result.table
        before, cells = self._kept.get(table.name, (table, {}))
        self.cells = cells if before is table else {}
        if before is not table:
            with self._tasks.reporting():
                moved = await self._tasks.run("Finding the typed cells", partial(_moved, cells, before, table), "typed")
                self._keep(table, moved)
                if lost := len(cells) - len(moved):
                    self._tasks.tell(
                        f"Dropped {counted(lost, 'typed cell')}, since the row has changed meanwhile.", "error"
                    )


def _moved(cells: Cells, before: Table, now: Table) -> Cells:
    """To where their rows are in a newer version."""
    anchors = anchors_of(before, np.array([row - 1 for row, _ in cells]), ())
    rows, _ = locate(now, anchors, (), own_columns(before))
    return {
        (row + 1, name): text for ((_, name), text), row in zip(cells.items(), rows.tolist(), strict=True) if row >= 0
    }

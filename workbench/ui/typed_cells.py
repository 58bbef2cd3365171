"""Cells that have been typed into the grid, and are yet to be saved. It has no widgets."""

from collections.abc import Callable
from functools import partial

import numpy as np
import param

from workbench.core.words import listing
from workbench.sources.anchors import anchors_of, locate, own_columns
from workbench.sources.table import Table
from workbench.ui.browsing import Browsing
from workbench.ui.tasks import Tasks

Place = tuple[int, str]
"""A row, from 1, and a column."""
Cells = dict[Place, str | None]


class TypedCells(param.Parameterized):
    cells = param.Dict({}, doc="Those of the open table.")
    can_waive = param.Boolean(False)
    allowed = param.Boolean(False)

    def __init__(self, browsing: Browsing, tasks: Tasks, key_of: Callable[[str], tuple[str, ...]]) -> None:
        super().__init__()
        self._browsing, self._tasks, self._key_of = browsing, tasks, key_of
        self._kept: dict[str, tuple[Table, Cells]] = {}
        browsing.param.watch(self._follow, "result")

    @property
    def any(self) -> bool:
        return any(cells for _, cells in self._kept.values())

    def type(self, version: str, row: int, column: str, text: str | None, same: bool) -> None:
        """`same` says that the text is what the cell has anyway."""
        table = self._browsing.result.table
        if version != table.version or self._kept.get(table.name, (table,))[0] is not table:
            self._tasks.tell(f"The table has just changed, so “{text or ''}” was not taken. Type it again.", "error")
            self.param.trigger("cells")  # the page shows it already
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
                work = partial(_moved, cells, before, table, self._key_of)
                places = await self._tasks.run("Finding the typed cells", work, "typed")
                self._keep(table, {places[place]: text for place, text in cells.items() if place in places})
                if lost := [
                    f"“{text or ''}” in {name} of row {row:,}"
                    for (row, name), text in cells.items()
                    if (row, name) not in places
                ]:
                    self._tasks.tell(f"The table has changed there meanwhile, so type again: {listing(lost)}.", "error")


def _moved(cells: Cells, before: Table, now: Table, key_of: Callable[[str], tuple[str, ...]]) -> dict[Place, Place]:
    """Where they are in a newer version, as far as their cells are unchanged."""
    old, key = np.array([row - 1 for row, _ in cells]), key_of(now.name)
    new, _ = locate(now, anchors_of(before, old, key), key, own_columns(before))

    def text(table: Table, row: int, name: str) -> object:
        return table.pick([row]).as_typed()[table.column(name).name][0].as_py()

    return {
        (row, name): (at + 1, now.column(name).name)
        for (row, name), at in zip(cells, new.tolist(), strict=True)
        if at >= 0 and now.find(name) and text(now, at, name) == text(before, row - 1, name)
    }

"""The profile of what the grid has open, as it comes in. It has no widgets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import param
from pyroaring import FrozenBitMap

from workbench.profiling.columns import profile_columns
from workbench.profiling.profile import Profile, so_far
from workbench.profiling.profile import profile as whole_profile
from workbench.rules.filters import Picked
from workbench.sources.row_sets import bitmap, numbers
from workbench.sources.table import Table
from workbench.ui.browsing import Browsing
from workbench.ui.tasks import Tasks

CARDS = 24


class Profiling(param.Parameterized):
    wanted = param.Boolean(False, doc="Whether anybody is looking. Nothing is measured until then.")
    follow = param.Boolean(False, label="Only the filtered rows")
    against = param.Parameter(None, doc="A name, and what gives the profile to compare with.")
    search = param.String()
    page = param.Integer(0)
    column = param.String(doc="The one that is shown in detail, if any.")
    profile = param.Parameter(None, doc="As much as has been measured.")
    comparison = param.Parameter(None)
    problem = param.String()

    def __init__(self, browsing: Browsing, tasks: Tasks, finish: Callable[[Table], Profile] = whole_profile) -> None:
        """`finish` gives the whole profile of a table, and may keep it."""
        super().__init__()
        self.browsing, self._tasks, self._finish = browsing, tasks, finish
        self._of: tuple[Table, FrozenBitMap | None] | None = None
        self._turn = 0
        self.param.watch(self._catch_up, ["wanted", "follow"])
        self.param.watch(self._compare, "against")
        self.param.watch(lambda _: self.param.update(page=0, column=""), "search")
        browsing.param.watch(self._catch_up, ["result", "selection"])

    @property
    def filtered(self) -> bool:
        return self._of is not None and self._of[1] is not None

    def matching(self) -> list[str]:
        return [name for name in self.profile.table.names if self.search.strip().lower() in name.lower()]

    def on_page(self) -> list[str]:
        return self.matching()[self.page * CARDS :][:CARDS]

    async def again(self) -> None:
        self._of = None
        await self._catch_up()

    async def _catch_up(self, *_: object) -> None:
        if not self.wanted or self.browsing.result is None:
            return
        table, rows = self.browsing.result.table, self.browsing.selected
        wanted = table, rows if self.follow and len(rows) < table.rows else None
        if wanted == self._of:
            return
        if self._of is not None and self._of[0].name != table.name:
            self.param.update(against=None, page=0, search="")
        self._of, self._turn = wanted, (turn := self._turn + 1)
        self.param.update(
            profile=None, comparison=None, problem="", column=self.column if table.find(self.column) else ""
        )
        with self._tasks.reporting(lambda message: self.param.update(problem=message)):
            await self._measure(*wanted)
        if turn == self._turn and not (self.problem or (self.profile and self.profile.whole)):
            self.problem = "The profile was stopped."

    async def _measure(self, table: Table, rows: FrozenBitMap | None) -> None:
        run = partial(self._tasks.run, f"Profiling {table.name}", slot="profile")
        if rows is not None:
            name = f"{len(rows):,} filtered rows of the {table.rows:,} in {table.name}"
            table = replace(await run(partial(table.subset, numbers(rows))), name=name)
        self.profile = so_far(table)
        while waiting := [name for name in table.names if not self.profile.has(name)]:
            first = {self.column, *self.on_page()}
            waiting.sort(key=lambda name: name not in first)
            await run(partial(profile_columns, table, waiting, seconds=0.4))
            self.profile = so_far(table)
        self.profile = await run(partial(self._finish, table))
        await self._compare()

    async def _compare(self, *_: object) -> None:
        self._tasks.cancel("comparison")
        self.comparison, ours = None, self.profile
        if self.against and ours is not None and ours.whole is not None:
            name, theirs = self.against
            with self._tasks.reporting():
                found = await self._tasks.run(f"Profiling {name}", lambda: ours.compare(theirs(), name), "comparison")
                self.comparison = found if ours is self.profile else self.comparison

    async def show_rows(self, column: str, name: str) -> None:
        """Filters the grid to the rows behind a figure."""
        found, (table, among) = self.profile, self._of or (None, None)
        assert table is not None
        figure = found.figure(name, column)
        rows = await self._tasks.run("Finding the rows", partial(found.behind, figure), "figure")
        if among is not None:
            rows = bitmap(numbers(among)[numbers(rows)])
        picked = Picked(column, figure.about, rows, table.version, figure.rule)
        if among is None:
            await self.browsing.only(values=(picked,))
        else:
            await self.browsing.select(values=(*self.browsing.selection.values, picked))

"""What the grid shows of one result: the selection, the page, and each column at a glance."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

import param
from pyroaring import FrozenBitMap

from workbench.core.errors import WorkbenchError
from workbench.core.table import VIOLATIONS
from workbench.profiling.columns import profile_column
from workbench.profiling.facts import ColumnProfile
from workbench.rules.browse import PAGE_ROWS, Browser, Page, Selection
from workbench.rules.filters import ValueFilter, applies
from workbench.rules.result import Result
from workbench.sources.table import Table
from workbench.ui.tasks import Tasks, soon


class Browsing(param.Parameterized):
    result = param.Parameter(None)
    checked = param.Boolean(False, doc="False while the result only stands in for one that is still to come.")
    selection = param.Parameter(Selection())
    page = param.Parameter(None)
    glances = param.Dict({})
    changes = param.Parameter(("", None), doc="A table's version, and what a step has changed in that table.")

    def __init__(self, tasks: Tasks, slot: str = "table") -> None:
        super().__init__()
        self._tasks, self._slot = tasks, slot
        self._browser: Browser | None = None
        self._glancing: Table | None = None
        # What was last asked for, which a slow page has yet to catch up with.
        self._wanted: tuple[Result, bool, Selection] | None = None

    @property
    def is_current(self) -> bool:
        """False while a newer selection is on its way."""
        return self._wanted is None or self._wanted[2] == self.selection

    @property
    def selected(self) -> FrozenBitMap:
        """The rows that the filters leave."""
        return self._browser.selected if self._browser else FrozenBitMap()

    async def show(self, result: Result, *, checked: bool = True) -> None:
        """Keeps the filters and the page as far as they still apply."""
        before, _, selection = self._wanted or (None, False, Selection())
        table = result.table
        same = before is not None and before.table.name == table.name
        values = tuple(wanted for wanted in selection.values if applies(wanted, table))
        sort = selection.sort if selection.sort == VIOLATIONS or table.find(selection.sort) else ""
        self._wanted = result, checked, replace(selection, values=values, sort=sort) if same else Selection()
        await self.turn(self.page.start if same and self.page else 0)
        if before is None or before.table is not table:
            self._glancing = table
            soon(partial(self._glance, table))

    async def select(self, **changes: Any) -> None:
        if self._wanted and (selection := replace(self._wanted[2], **changes)) != self._wanted[2]:
            self._wanted = *self._wanted[:2], selection
            await self.turn(0)

    async def only(self, **parts: Any) -> None:
        """Drops every filter but these."""
        cleared = {"rule_ids": (), "categories": (), "severities": (), "violations": "", "values": ()}
        await self.select(**cleared | parts)

    async def sort(self, column: str) -> None:
        """Each call takes the next of three states. Violations start with the most."""
        now, first = self.selection, column == VIOLATIONS
        if now.sort == column and now.descending != first:
            await self.select(sort="", descending=False)
        else:
            await self.select(sort=column, descending=first != (now.sort == column))

    async def filter_values(self, column: str, test: str, value: str) -> None:
        await self.select(values=tuple(dict.fromkeys([*self.selection.values, ValueFilter(column, test, value)])))

    async def turn(self, start: int) -> None:
        if self._wanted is None:
            return
        result, checked, selection = self._wanted
        browser = self._browser
        if browser is None or browser.result is not result or browser.selection != selection:
            browser = Browser(result, selection)

        def give_up(message: str) -> None:
            self._tasks.tell(message, "error")
            self._wanted = result, checked, self.selection if self.result is result else Selection()

        with self._tasks.reporting(give_up):
            page = await self._tasks.run("Finding the rows", lambda: browser.page(int(start)), f"{self._slot} page")
            self._browser = browser
            glances = self.glances if self.result is not None and self.result.table is result.table else {}
            now = {"result": result, "checked": checked, "selection": selection, "page": page, "glances": glances}
            # To param, an object of ours always differs from itself, and each view of it would be drawn again.
            self.param.update(**{name: value for name, value in now.items() if value is not getattr(self, name)})
            if not result.table.storage.engine:
                soon(partial(self._read_ahead, browser, page))

    async def _read_ahead(self, browser: Browser, page: Page) -> None:
        await asyncio.sleep(0.1)  # for the page to be painted first
        if self.page is page:
            with suppress(WorkbenchError):  # whoever turns to that page is told
                await self._tasks.run("", partial(browser.read_ahead, page.start + PAGE_ROWS), f"{self._slot} ahead")

    def rest(self) -> None:
        """Stops summing up the columns, to leave the processor to something more urgent."""
        self._glancing = None
        self._tasks.cancel(f"{self._slot} glances")

    async def _glance(self, table: Table) -> None:
        waiting, found = table.names, dict[str, ColumnProfile]()

        def some() -> None:
            until = monotonic() + 0.3
            while waiting and monotonic() < until:
                found[waiting[0]] = profile_column(table, waiting[0], brief=True)
                del waiting[0]

        with self._tasks.reporting():
            while waiting and self._glancing is table:
                await self._tasks.run("", some, f"{self._slot} glances")
                if self.result is not None and self.result.table is table:
                    self.glances = found | self.glances

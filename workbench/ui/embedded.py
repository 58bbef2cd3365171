"""The grid, the profile and the rule editor as Panel components for a dashboard of your own."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import panel as pn
import param

from workbench.core.clock import Clock
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.sources.read import read
from workbench.sources.row_sets import InClusterRows, numbers
from workbench.ui import grid
from workbench.ui.browsing import Browsing
from workbench.ui.dialogs import Dialog
from workbench.ui.downloads import Downloads
from workbench.ui.filters import Filters
from workbench.ui.profile_tab import ProfileTab
from workbench.ui.profiling import Profiling
from workbench.ui.rule_panel import RulePanel
from workbench.ui.state import State
from workbench.ui.status import Status
from workbench.ui.table_page import FILLS
from workbench.ui.tasks import Tasks, soon
from workbench.ui.transfers import Transfers
from workbench.workspace.home import Workspace
from workbench.workspace.scratch import hold, scratch_workspace


def _framed(*parts: Any, **layout: Any) -> pn.Column:
    """`layout` is what any Panel layout takes, such as `height`."""
    wide = {} if "width" in layout else {"sizing_mode": "stretch_width"}
    tall = {} if layout.get("sizing_mode") in ("stretch_both", "stretch_height") else {"height": 560}
    return pn.Column(*parts, **{"margin": (5, 10)} | wide | tall | layout)


class RuleEditor(pn.viewable.Viewer):
    """A table's rules, to write and edit, with their counts.

    `table` is anything that `wb.read` takes or, with a `workspace`, the name of a table there.
    """

    rules = param.List(constant=True, doc="As they are now.")
    result = param.Parameter(None, constant=True, doc="Of the latest check.")

    def __init__(
        self,
        table: Any,
        rules: Any = None,
        tables: Mapping[str, Any] | None = None,
        *,
        workspace: Workspace | None = None,
        **layout: Any,
    ) -> None:
        super().__init__()
        self._home = home = workspace or scratch_workspace()
        self._table = table if home.has(table) else hold(home, table, "", tables)
        if rules:
            home.ensure_rules(self._table, rules)
        self._state = state = State(home)
        self.browsing, self.tasks = state.browsing, state.tasks
        dialog = Dialog(state)

        async def dropped(path: Path) -> None:
            if dialog.on_file:
                await dialog.on_file(path)

        transfers = Transfers(state, dropped, anywhere=False)
        dialog.view.param.watch(lambda event: transfers.param.update(anywhere=event.new), "open")
        panel = RulePanel(dialog, Downloads(dialog, transfers), state.browsing.only, sizing_mode="stretch_both")
        self.offers: dict[str, Callable[[Rule], object]] = {
            "Add this rule": state.accept_one,
            "Edit it first": panel.edit,
        }
        pn.extension("codeeditor")  # for its bundled Ace
        self._view = _framed(panel.view, dialog.view, transfers, Status(state.tasks), **layout or {"width": 340})
        state.param.watch(self._publish, "rules")
        state.browsing.param.watch(self._publish, "result")
        with param.edit_constant(self):
            self.rules, self.result = (
                home.rules(self._table),
                home.check(self._table, stored=True, clock=state.clock, record=False),
            )
        pn.state.onload(self._start)

    def __panel__(self) -> pn.Column:
        return self._view

    async def _start(self) -> None:
        await self._state.start(self._table)
        self._state.keep_looking()

    def _publish(self, *_: object) -> None:
        if self._state.entry is not None and (self.browsing.checked or not self._state.checking):
            with param.edit_constant(self):
                self.param.update(rules=list(self._state.rules), result=self.browsing.result)

    def add_rules(self, rules: Any) -> list[Rule]:
        added = self._home.add_rules(self._table, rules)
        soon(self._state.refresh)
        return added


class Grid(pn.viewable.Viewer):
    """Rows with their bad cells highlighted, and the filters. Give it a result, a table or a `RuleEditor`."""

    object = param.Parameter(None, allow_refs=True, doc="A result, or anything that wb.read takes.")
    selected = param.Parameter(None, constant=True, doc="The numbers, from 1, of the rows that the filters leave.")

    def __init__(self, object: Any = None, **layout: Any) -> None:
        editor = object if isinstance(object, RuleEditor) else None
        super().__init__(object=None if editor else object)
        self.tasks = editor.tasks if editor else Tasks()
        self.browsing = editor.browsing if editor else Browsing(self.tasks)
        parts = Filters(self.browsing, editor.offers if editor else None), grid.Grid(self.browsing, **FILLS)
        self._view = _framed(*parts, *([] if editor else [Status(self.tasks)]), **layout)
        self.browsing.param.watch(self._publish, ["selection", "result"])
        self.param.watch(self._show, "object")
        if not editor:
            pn.state.onload(self._show)

    def __panel__(self) -> pn.Column:
        return self._view

    async def _show(self, *_: Any) -> None:
        if isinstance(given := self.object, Result):
            await self.browsing.show(given, checked=bool(given.outcomes))
        elif given is not None:
            with self.tasks.reporting():
                table = await self.tasks.run("Reading", lambda: read(given), "read")
                await self.browsing.show(Result(table, (), (), Clock()), checked=False)

    def _publish(self, *_: Any) -> None:
        rows = self.browsing.selected
        with param.edit_constant(self):  # from a cluster, only pages come back
            self.selected = None if isinstance(rows, InClusterRows) else numbers(rows).astype("int64") + 1


class ProfileView(pn.viewable.Viewer):
    """The profile of what a `Grid` shows, whose rows its figures filter. Given a table, it has a grid of its own."""

    def __init__(self, source: Any, **layout: Any) -> None:
        super().__init__()
        self.grid = source if isinstance(source, Grid) else Grid(source, sizing_mode="stretch_both")
        profiling = Profiling(self.grid.browsing, self.grid.tasks)
        if self.grid is source:
            self._view = _framed(ProfileTab(profiling, self.grid.tasks).view, **layout)
        else:
            tabs = pn.Tabs(sizing_mode="stretch_both", styles={"min-height": "0"})
            tab = ProfileTab(profiling, self.grid.tasks, shown=lambda: tabs.param.update(active=1))
            tabs[:] = [("Profile", tab.view), ("Rows", self.grid)]
            self._view = _framed(tabs, **layout)
        pn.state.onload(lambda: setattr(profiling, "wanted", True))

    def __panel__(self) -> pn.Column:
        return self._view

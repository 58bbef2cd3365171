"""The open table's rules: their list, or the editor for one of them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import panel as pn

from workbench.rules.filters import group_filter
from workbench.rules.rule import Rule
from workbench.ui import dialogs
from workbench.ui.components import Handler
from workbench.ui.downloads import Downloads
from workbench.ui.repair_list import offer_repairs
from workbench.ui.rule_dialogs import show_failures
from workbench.ui.rule_editor import RuleEditor
from workbench.ui.rule_list import RuleList


class RulePanel(pn.viewable.Viewer):
    def __init__(
        self, dialog: dialogs.Dialog, downloads: Downloads, show_rows: Callable[..., Awaitable[None]], **layout: Any
    ) -> None:
        super().__init__()
        self._state = state = dialog.state
        self._show_rows, self._shown = show_rows, ""
        actions: dict[str, Handler] = {
            "new": lambda: self.edit(None),
            "edit": lambda id: self.edit(state.rule(id), state.rule(id)),
            "copy": lambda id: self.edit(state.rule(id)),
            "import": partial(dialogs.import_rules, dialog),
            "repair": partial(offer_repairs, dialog),
            "filter": self._filter_by_rule,
            "group": self._filter_by_group,
            "failures": partial(show_failures, dialog, downloads.failures),
        }
        self._rules = RuleList(state, actions)
        self._editors: dict[str, RuleEditor] = {}
        """By table, so that a half-written rule is still there after a look at another."""
        self.view = pn.Column(self._rules.view, styles={"min-height": "0"}, **layout)
        state.param.watch(self._follow, "entry")

    def __panel__(self) -> pn.Column:
        return self.view

    def edit(self, start: Rule | None, stored: Rule | None = None) -> None:
        """`start` fills the form. `stored` is the rule that it replaces, if it is not to be a new one."""
        self._editors[self._shown] = RuleEditor(self._state, stored, start, partial(self._close, self._shown))
        self._show()

    def _close(self, table: str) -> None:
        self._state.tasks.cancel("draft")
        self._editors.pop(table, None)
        self._show()

    def _follow(self, *_: object) -> None:
        if (entry := self._state.entry) is not None and entry.name != self._shown:
            self._shown = entry.name
            self._show()

    def _show(self) -> None:
        editor = self._editors.get(self._shown)
        self.view[1:], self._rules.view.visible = [editor.view] if editor else [], editor is None

    async def _filter_by_rule(self, id: str) -> None:
        await self._show_rows(rule_ids=() if self._state.browsing.selection.rule_ids == (id,) else (id,))

    async def _filter_by_group(self, id: str, values: list[str | None]) -> None:
        result = self._state.browsing.result
        rule = result.outcomes_of(id)[0].rule
        await self._show_rows(
            values=group_filter(result.table, rule.group_by, values), rule_ids=(id,) * (rule.level != "table")
        )

"""The bar of filters above the grid."""

from collections.abc import Callable, Mapping
from functools import partial

import panel as pn
import panel_material_ui as pmui

from workbench.core.words import listing
from workbench.reports.nodes import Node, button, el
from workbench.rules.filters import Picked, rule_ids
from workbench.rules.result import COMPARED
from workbench.rules.rule import CATEGORIES, Rule
from workbench.rules.severity import LEVELS
from workbench.ui.browsing import Browsing
from workbench.ui.forms import set_text
from workbench.ui.markup import Markup, banner, icon_button
from workbench.ui.tasks import soon

ANY = "Any"
_VIOLATIONS = {
    "All rows": "", "Any violation": "any", "No violation": "none", "Not waived": "open", "Waived": "waived",
    "New": "new", "Still failing": "still", "Fixed": "fixed",
}  # fmt: skip


class Filters(pn.viewable.Viewer):
    def __init__(self, browsing: Browsing, offers: Mapping[str, Callable[[Rule], object]] | None = None) -> None:
        """`offers` are what can be done with the rule for some rows that were picked, by the words on their buttons."""
        super().__init__()
        self._browsing, self._showing, self._offers = browsing, False, offers or {}
        self._offered: Picked | None = None
        small = {"size": "small", "margin": (10, 8, 6, 0)}
        self._ids = pmui.TextInput(label="Rule ID", placeholder="R1, R4", width=130, **small)
        # Panel would wait 50 ms for the next key, but a newer page cancels the one before anyway.
        self._ids._debounce = 0  # type: ignore[misc]
        self._category = pmui.Select(label="Category", options=[ANY, *CATEGORIES], width=145, **small)
        self._severity = pmui.Select(label="Severity", options=[ANY, *LEVELS], width=110, **small)
        self._violations = pmui.Select(label="Show", options=list(_VIOLATIONS), width=140, **small)
        self._chips = Markup(
            {"drop": self._drop, "clear": browsing.only, "take": self._take}, sizing_mode="stretch_width"
        )
        self._ids.param.watch(self._changed, "value_input")
        for widget in (self._category, self._severity, self._violations):
            widget.param.watch(self._changed, "value")
        browsing.param.watch(self._show, ["selection", "result"])

    def __panel__(self) -> pn.Column:
        bar = pn.FlexBox(self._violations, self._ids, self._category, self._severity, align_items="center")
        return pn.Column(bar, self._chips, sizing_mode="stretch_width")

    def _changed(self, *_: object) -> None:
        if not self._showing:
            soon(self._apply)

    async def _apply(self) -> None:
        await self._browsing.select(
            rule_ids=rule_ids(self._ids.value_input),
            categories=tuple({self._category.value} - {ANY}),
            severities=tuple({self._severity.value} - {ANY}),
            violations=_VIOLATIONS[self._violations.value],
        )

    async def _drop(self, position: int) -> None:
        values = self._browsing.selection.values
        await self._browsing.select(values=values[:position] + values[position + 1 :])

    def _take(self, offer: str) -> None:
        picked = self._browsing.selection.values[-1:]
        if picked and isinstance(picked[0], Picked) and picked[0] is not self._offered:
            self._offered = picked[0]
            soon(partial(self._offers[offer], Rule(**picked[0].rule)))
            self._show()

    def _offer(self) -> Node | None:
        picked = next(iter(self._browsing.selection.values[-1:]), None)
        if not (self._offers and isinstance(picked, Picked) and picked.rule and picked is not self._offered):
            return None
        buttons = (button(".plain", words, send={"action": "take", "offer": words}) for words in self._offers)
        return el(
            "", banner("info", f"A rule for this: {Rule(**picked.rule).wording}.", buttons), style="margin:-4px 0 6px"
        )

    def _show(self, *_: object) -> None:
        selection, self._showing = self._browsing.selection, True
        try:
            if rule_ids(self._ids.value_input) != selection.rule_ids and self._browsing.is_current:
                set_text(self._ids, ", ".join(selection.rule_ids))
            self._category.value, self._severity.value = (
                (*selection.categories, ANY)[0],
                (*selection.severities, ANY)[0],
            )
            self._violations.value = next(label for label, part in _VIOLATIONS.items() if part == selection.violations)
        finally:
            self._showing = False
        ran = {outcome.rule.id.lower() for outcome in self._browsing.result.outcomes if outcome.ran}
        unknown = [name for name in selection.rule_ids if name.lower() not in ran and self._browsing.checked]
        chips = [
            el(
                "span.chip.info",
                el("span.cut", str(wanted)),
                icon_button("close", f"Remove {wanted}", action="drop", position=n),
            )
            for n, wanted in enumerate(selection.values)
        ]
        if unknown:
            chips.append(el("span.chip.warning", f"No rule with the ID {listing(unknown, 'or')} has run on this table"))
        if selection.violations in COMPARED and self._browsing.result.earlier is None:
            chips.append(el("span.chip.warning", "That takes a table with a key and an earlier run"))
        if chips:
            chips.append(button(".link", "Clear all filters", send={"action": "clear"}))
        self._chips.draw(el(".row.wrap", chips, style="margin-bottom:6px") if chips else None, self._offer())

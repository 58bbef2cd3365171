"""Suggested rules with their evidence, to accept one by one or together."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

import panel as pn

from workbench.core.words import counted
from workbench.profiling.suggestions import Suggestion, Suggestions
from workbench.reports.nodes import Child, Node, button, el
from workbench.rules.filters import Picked
from workbench.rules.rule import Rule
from workbench.ui.components import Handler
from workbench.ui.markup import Markup, banner, icon_button
from workbench.ui.state import State

LISTED = 60


class SuggestionList(pn.viewable.Viewer):
    def __init__(self, state: State, show_rows: Callable[..., Awaitable[None]], edit: Callable[[Rule], None]) -> None:
        super().__init__()
        self._state, self._show_rows = state, show_rows
        self._found: Suggestions | None = None
        self._open: dict[int, Suggestion] = {}
        """Those that are neither rules by now nor dismissed, by their places."""
        self._dismissed: set[int] = set()
        self._of: object = None
        self._problem, self._listed = "", LISTED
        handlers: dict[str, Handler] = {
            "accept": self._accept,
            "edit": lambda place: edit(self._open[place].rule),
            "dismiss": self._dismiss,
            "rows": self._rows,
            "again": self._again,
            "more": self._more,
        }
        self.view = Markup(handlers, sizing_mode="stretch_both", css_classes=["scrolls"], visible=False)
        self.view.param.watch(self._catch_up, "visible")
        state.param.watch(self._catch_up, ["entry", "entries", "rules", "as_saved"])

    def __panel__(self) -> Markup:
        return self.view

    async def _again(self) -> None:
        self._of = None
        await self._catch_up()

    async def _catch_up(self, *_: object) -> None:
        state = self._state
        if not self.view.visible or state.entry is None:
            return
        wanted = state.entry.name, [entry.version for entry in state.entries]
        if wanted != self._of:
            self._of, self._found, self._problem, self._listed = wanted, None, "", LISTED
            self._dismissed.clear()
            self._draw()
            with state.tasks.reporting(lambda message: setattr(self, "_problem", message)):
                work = partial(state.home.suggest, state.entry.name, stored=True, every=True)
                self._found = await state.tasks.run("Looking for rules", work, "suggestions")
            if self._of is not wanted:
                return
            self._problem = self._problem or "The search was stopped." * (self._found is None)
        self._draw()

    def _dismiss(self, place: int) -> None:
        self._dismissed.add(place)
        self._draw()

    def _more(self) -> None:
        self._listed += 2 * LISTED
        self._draw()

    async def _rows(self, place: int) -> None:
        found, table = self._open[place], self._state.browsing.result.table
        column = next(iter(found.rule.marked(table)), "")
        await self._show_rows(
            values=(
                Picked(column, f"would fail: {found.rule.wording}", found.failing, table.version, found.rule.spec()),
            )
        )

    async def _accept(self, places: list[int]) -> None:
        rules = [self._open.pop(place).rule for place in places if place in self._open]  # a second click finds none
        if rules:
            await self._state.accept(rules)

    def _draw(self) -> None:
        if self._found is None:
            again = button(".plain", "Try again", send={"action": "again"})
            self.view.draw(
                banner("error", self._problem, again) if self._problem else el(".empty", "Looking for rules…")
            )
            return
        own = [] if self._state.as_saved else [*self._state.rules, *(rule for _, rule in self._state.shared)]
        new = {id(found) for found in self._found.without(own).details}
        self._open = {
            n: found for n, found in enumerate(self._found.details) if id(found) in new and n not in self._dismissed
        }
        finding = [place for place, found in self._open.items() if found.flagged]
        holding = [place for place, found in self._open.items() if not found.flagged]
        more = button(".plain", f"Show more of the {len(self._open):,}", send={"action": "more"})
        self.view.draw(
            self._group(
                "Would flag rows today", "Look at the examples first: a rare value is not always wrong.", finding
            ),
            self._group("Hold today", "They would catch what goes wrong later.", holding),
            el(".empty", more) if len(self._open) > self._listed else None,
            None if self._open else el(".empty", "There is nothing more to suggest."),
        )

    def _group(self, title: str, hint: str, places: list[int]) -> Iterator[Child]:
        if places:
            accept = button(".plain", f"Accept all {len(places):,}", send={"action": "accept", "places": places})
            yield el(".row.heading", el("h2", title), el("span.soft.grow.cut", hint), accept)
            listed = set(list(self._open)[: self._listed])
            yield (self._card(place) for place in places if place in listed)

    def _card(self, place: int) -> Node:
        found = self._open[place]
        rule, rows = found.rule, counted(found.flagged, "row")
        flagged = button(".link", f"Show {rows}", send={"action": "rows", "place": place}) if found.flagged else None
        return el(
            ".rule.suggestion",
            el(
                ".row",
                el("span.grow.wording.cut", rule.wording, title=rule.wording),
                el("span.chip", rule.category),
                icon_button("edit", "Edit, and then save", action="edit", place=place),
                icon_button("close", "Dismiss", action="dismiss", place=place),
                button(".plain", "Accept", send={"action": "accept", "places": [place]}),
            ),
            el("p.soft", found.evidence, " ", flagged),
            (el(".mono.cut", str(example)) for example in found.examples),
        )

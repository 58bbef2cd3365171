"""Writing one rule, with its counts as the analyst types."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

import panel as pn
import panel_material_ui as pmui

from workbench.core.errors import ConflictError
from workbench.reports.nodes import Node, button, el
from workbench.rules.as_sql import as_sql_rule, conditions
from workbench.rules.kinds.history import NeedsHistory
from workbench.rules.kinds.tables import Schema
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.ui import forms
from workbench.ui.markup import Markup, banner
from workbench.ui.monitoring.runs import when
from workbench.ui.rule_form import RuleForm
from workbench.ui.state import State
from workbench.ui.tasks import soon
from workbench.ui.verdicts import live_counts

PAUSE_SECONDS = 0.25


class RuleEditor(pn.viewable.Viewer):
    def __init__(self, state: State, stored: Rule | None, start: Rule | None, close: Callable[[], None]) -> None:
        """`stored` is the rule being edited, if it is not a new one. `start` fills the form."""
        super().__init__()
        self._state, self._stored, self._close = state, stored, close
        self._table, self._edits, self._saving = state.entry.name, 0, False
        self._form = RuleForm(state.browsing.result.table.columns, state.columns, start, self._edited)
        self._sql = Markup({"to_sql": self._turn_into_sql}, sizing_mode="stretch_width")
        self._feedback = Markup({"insist": partial(self._save, insist=True)}, sizing_mode="stretch_width")
        title = f"Edit {stored.id}" if stored else f"Copy of {start.id}" if start and start.id else "New rule"
        owner = f"Owner: {stored.owner if stored else state.home.user}" + ("" if stored else " · ID assigned on saving")
        head = el(
            ".row", el("h2.cut", title), el("span.soft.grow.cut", owner, style="text-align:right"), style="height:40px"
        )
        buttons = pn.Row(
            pmui.Button(label="Save rule", on_click=self._save, margin=(8, 8, 0, 0)),
            pmui.Button(label="Cancel", variant="text", on_click=lambda _: close(), margin=(8, 0, 0, 0)),
        )
        history = Markup(nodes=self._history(), sizing_mode="stretch_width")
        content = pn.Column(self._form.view, self._sql, history, **forms.UNCUT)
        form = pn.Column(content, sizing_mode="stretch_both", styles=forms.SCROLLS)
        heading = Markup(nodes=head, sizing_mode="stretch_width")
        self.view = pn.Column(
            heading, form, self._feedback, buttons, sizing_mode="stretch_both", styles={"min-height": "0"}
        )

    def __panel__(self) -> pn.Column:
        return self.view

    def _history(self) -> Node | None:
        changes = self._state.home.rule_history(self._table, self._stored.id) if self._stored else []
        lines = [el("p", el("span.soft", f"{when(c.at)}, {c.user}: "), c.summary) for c in reversed(changes)]
        return el("details.breakdown", el("summary", "History"), lines) if lines else None

    def _edited(self, *_: object) -> None:
        self._edits += 1
        soon(partial(self._preview, self._edits))

    def _complain(self, message: str) -> None:
        self._feedback.draw(banner("error", message))

    async def _try(self, rule: Rule) -> Result:
        state = self._state
        return await state.tasks.run("Counting", partial(state.home.try_rule, self._table, rule, state.clock), "draft")

    async def _preview(self, edit: int) -> None:
        await asyncio.sleep(PAUSE_SECONDS)
        if edit != self._edits:
            return
        spec = self._form.spec()
        # The category never changes the verdict, so the counts need not wait for it.
        rule, problems = Rule.drafted(spec | {"category": spec["category"] or "Validity", "active": True})
        if problems:
            self._state.tasks.cancel("draft")
            self._feedback.draw(banner("info", problems[0].message))
            self._sql.draw()
            return
        with self._state.tasks.reporting(self._complain):
            result = await self._try(rule)
            if edit == self._edits:
                self._feedback.draw(el(".banners", live_counts(result.outcomes)))
                self._sql.draw(
                    _stands_for(rule, result) if result.complete and not rule.title.startswith("SQL") else None
                )

    async def _turn_into_sql(self) -> None:
        with self._state.tasks.reporting(self._complain):
            rule = Rule(**self._form.spec())
            result = await self._try(rule.copy(active=True))
            self._form.fill(as_sql_rule(rule, result.table, result.declared))

    async def _save(self, *_: object, insist: bool = False) -> None:
        if self._saving:
            return
        self._saving = True
        try:
            await forms.typing_arrived()
            self._edits += 1
            with self._state.tasks.reporting(self._complain):
                await self._store(insist)
        finally:
            self._saving = False

    async def _store(self, insist: bool) -> None:
        state, stored = self._state, self._stored
        rule = Rule(**self._form.spec(), id=stored.id if stored else "", owner=stored.owner if stored else "")
        if rule.active and not (result := await self._try(rule)).complete:
            self._feedback.draw(
                live_counts(result.outcomes), el("p.soft", "Mend it, or turn Active off to save it as it is.")
            )
            return
        try:
            if stored and not (insist and state.rule(stored.id) is None):
                rule = await state.change(
                    "", partial(state.home.rulebook.update, self._table, stored, rule, insist=insist)
                )
            else:
                (rule,) = await state.change("", partial(state.home.add_rules, self._table, [rule]))
        except ConflictError as error:
            self._feedback.draw(
                banner("error", str(error), button(".plain", "Save mine anyway", send={"action": "insist"}))
            )
            return
        state.tasks.tell(f"Saved {rule.id}.")
        self._close()


def _stands_for(rule: Rule, result: Result) -> Iterator[Node]:
    if not rule.description:
        yield el("p", el("span.soft", "Described as: "), rule.wording)
    if not isinstance(rule, Schema):
        turn = button(".plain", "Turn into a SQL rule", send={"action": "to_sql"})
        offered = None if isinstance(rule, NeedsHistory) else turn
        sql = el(".mono.sql", conditions(rule, result.table, result.declared))
        yield el("details.breakdown", el("summary", "The Spark SQL that it stands for"), sql, offered, open="")

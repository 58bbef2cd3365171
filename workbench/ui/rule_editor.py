"""The form for one rule, with its counts as the analyst types."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.errors import ConflictError
from workbench.rules.result import Outcome
from workbench.rules.rule import KINDS, Rule
from workbench.sparksql.calls import function_names
from workbench.sparksql.parse import quote_name
from workbench.ui import forms
from workbench.ui.markup import Markup, Node, banner, button, el, icon
from workbench.ui.rule_list import explained, status_chip
from workbench.ui.state import State
from workbench.ui.tasks import soon

PAUSE_SECONDS = 0.25
_FIRST = ("description", "category")
_LAST = ("where", "severity", "active")
_ASSIGNED = ("id", "owner")


class RuleEditor(pn.viewable.Viewer):
    def __init__(self, state: State, stored: Rule | None, start: Rule | None, close: Callable[[], None]) -> None:
        """`stored` is the rule being edited, if it is not a new one. `start` fills the form."""
        super().__init__()
        self._state, self._stored, self._close = state, stored, close
        self._table, self._edits, self._saving = state.entry.name, 0, False
        spec = {name: getattr(start, name) for name in ("kind", *start.fields())} if start else {"kind": "expression"}
        titles = {kind.title: name for name, kind in KINDS.items()}
        self._kind = pmui.Select(
            label="Kind", options=titles, value=spec["kind"], searchable=len(titles) > 12, **forms.SMALL
        )
        self._kind.param.watch(self._kind_changed, "value")
        self._fields = pn.Column(sizing_mode="stretch_width")
        self._inputs: dict[str, forms.Input] = {}
        self._feedback = Markup({"insist": partial(self._save, insist=True)}, sizing_mode="stretch_width")
        title = f"Edit {stored.id}" if stored else f"Copy of {start.id}" if start else "New rule"
        owner = f"Owner: {stored.owner if stored else state.home.user}" + ("" if stored else " · ID assigned on saving")
        head = Markup(
            nodes=[
                el(
                    ".row",
                    el("h2.cut", title),
                    el("span.soft.grow.cut", owner, style="text-align:right"),
                    style="height:40px",
                )
            ],
            sizing_mode="stretch_width",
        )
        buttons = pn.Row(
            pmui.Button(label="Save rule", on_click=self._save, margin=(8, 8, 0, 0)),
            pmui.Button(label="Cancel", variant="text", on_click=lambda _: close(), margin=(8, 0, 0, 0)),
        )
        form = pn.Column(
            self._kind, self._fields, sizing_mode="stretch_both", styles={"overflow": "hidden auto", "min-height": "0"}
        )
        self.view = pn.Column(
            head, form, self._feedback, buttons, sizing_mode="stretch_both", styles={"min-height": "0"}
        )
        self._build(spec)

    def __panel__(self) -> pn.Column:
        return self.view

    def _build(self, spec: dict[str, Any]) -> None:
        kind, table = KINDS[self._kind.value], self._state.browsing.result.table
        rule, _ = Rule.drafted(
            {key: value for key, value in spec.items() if key in kind.fields()} | {"kind": kind.kind}
        )
        completions = [(quote_name(column.name), column.type.label) for column in table.columns]
        completions += [(name, "function") for name in function_names()]
        offers = forms.Offers(table.names, [entry.name for entry in self._state.entries], completions)
        fields = {name: field for name, field in kind.fields().items() if name not in _ASSIGNED}
        self._inputs = {
            name: forms.input_for(field, getattr(rule, name), offers, self._edited) for name, field in fields.items()
        }
        own = [name for name in fields if name not in Rule.fields()]
        views = {name: given.view for name, given in self._inputs.items()}
        last = pn.Row(views["severity"], views["active"], sizing_mode="stretch_width", styles={"align-items": "center"})
        rest = pn.Column(
            *(views[name] for name in fields if name not in (*_FIRST, *own, *_LAST)),
            sizing_mode="stretch_width",
            visible=False,
        )
        more = Markup(
            {"more": lambda: rest.param.update(visible=not rest.visible)},
            margin=(2, 0, 6, 0),
            nodes=[button(".link", "Thresholds, blanks and more…", send={"action": "more"})],
        )
        self._fields[:] = [*(views[name] for name in (*_FIRST, *own, "where")), last, more, rest]
        self._edited()

    def _spec(self) -> dict[str, Any]:
        return {"kind": self._kind.value} | {name: given.value() for name, given in self._inputs.items()}

    def _kind_changed(self, event: Any) -> None:
        spec = self._spec()
        if spec["category"] == KINDS[event.old].default_category:
            del spec["category"]
        self._build(spec)

    def _edited(self, *_: object) -> None:
        self._edits += 1
        soon(partial(self._preview, self._edits))

    async def _preview(self, edit: int) -> None:
        await asyncio.sleep(PAUSE_SECONDS)
        if edit != self._edits:
            return
        state, spec = self._state, self._spec()
        # The category never changes the verdict, so the counts need not wait for it.
        rule, problems = Rule.drafted(spec | {"category": spec["category"] or "Validity", "active": True})
        if problems:
            state.tasks.cancel("draft")
            self._feedback.draw(banner("info", problems[0].message))
            return
        with state.tasks.reporting(lambda message: self._feedback.draw(banner("error", message))):
            check = partial(state.home.try_rule, self._table, rule, state.clock)
            outcome = await state.tasks.run("Counting", check, "draft")
            if edit == self._edits:
                self._feedback.draw(_counts(outcome))

    async def _save(self, *_: object, insist: bool = False) -> None:
        if self._saving:
            return
        self._saving = True
        try:
            await forms.typing_arrived()
            self._edits += 1
            with self._state.tasks.reporting(lambda message: self._feedback.draw(banner("error", message))):
                await self._store(insist)
        finally:
            self._saving = False

    async def _store(self, insist: bool) -> None:
        state, stored = self._state, self._stored
        rule = Rule(**self._spec(), id=stored.id if stored else "", owner=stored.owner if stored else "")
        if rule.active:
            outcome = await state.tasks.run(
                "Counting", partial(state.home.try_rule, self._table, rule, state.clock), "draft"
            )
            if not outcome.ran:
                self._feedback.draw(_counts(outcome), el("p.soft", "Mend it, or turn Active off to save it as it is."))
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


def _counts(outcome: Outcome) -> list[Node]:
    if not outcome.ran:
        return [
            el(
                ".banner.error",
                icon("error"),
                el(".text", explained(outcome.message), style="min-width:0"),
                role="alert",
            )
        ]
    figures = (
        ("passed", outcome.passed, ".valid"),
        ("failed", outcome.failed, f".{outcome.rule.severity}" if outcome.failed else ""),
        ("blank", outcome.blank, ""),
        ("filtered", outcome.filtered, ""),
    )
    counts = el(
        ".counts",
        (el(tone, el("b", f"{number:,}"), word, data_count=word) for word, number, tone in figures),
        role="status",
    )
    by_thresholds = (
        el("p", "With these thresholds: ", status_chip(outcome.status), style="margin-top:6px")
        if outcome.rule.thresholds
        else None
    )
    return [counts, *filter(None, [by_thresholds, banner("warning", outcome.message) if outcome.message else None])]

"""What is new, where a rule's failures come from, and what is waived. Every figure is a click from its rows."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.words import counted, listing, percent
from workbench.reports.nodes import Child, button, el
from workbench.rules.filters import Picked
from workbench.rules.result import Result
from workbench.rules.triage.causes import Cause, Together
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog
from workbench.ui.forms import SCROLLS, UNCUT
from workbench.ui.markup import Markup, banner, icon_button
from workbench.ui.monitoring.runs import when
from workbench.ui.pages import listed
from workbench.ui.rule_dialogs import declare
from workbench.ui.tasks import soon
from workbench.workspace.monitoring.facts import COMPLETED
from workbench.workspace.store import EDITOR

PREVIOUS = "The previous run"
SHOWN_WAIVERS = 200


class TriageTab:
    def __init__(self, dialog: Dialog, show_rows: Callable[..., Awaitable[None]]) -> None:
        self._state = state = dialog.state
        self._show_rows, self._rule, self._drawing = show_rows, "", False
        self._found: tuple[Result, str, list[Cause], list[Together]] | None = None
        handlers: dict[str, Handler] = {
            "rows": lambda id, kind: soon(partial(show_rows, rule_ids=(id,), violations=kind)),
            "explain": self.explain,
            "cause": self._show_cause,
            "pair": self._show_pair,
            "key": partial(declare, dialog),
            "run": state.run_checks,
            "withdraw": state.withdraw_waiver,
        }
        self._head, self._body = (Markup(handlers, sizing_mode="stretch_width") for _ in range(2))
        self._since = pmui.Select(
            label="Compared with", options={PREVIOUS: 0}, size="small", width=250, margin=(10, 0, 0, 8)
        )
        content = pn.Column(pn.Row(self._head, self._since, sizing_mode="stretch_width"), self._body, **UNCUT)
        self.view = pn.Column(content, sizing_mode="stretch_both", styles=SCROLLS, visible=False)
        self._since.param.watch(self._chosen, "value")
        self.view.param.watch(self._draw, "visible")
        state.browsing.param.watch(self._draw, "result")
        state.param.watch(self._draw, ["runs", "since", "not_compared"])

    def _chosen(self, event: Any) -> None:
        if not self._drawing:
            soon(partial(self._state.compare_with, event.new))

    def explain(self, id: str) -> None:
        self._rule, self._state.tab = id, "Triage"
        self._draw()

    def _draw(self, *_: object) -> None:
        state, result = self._state, self._state.browsing.result
        if not self.view.visible or result is None or state.entry is None:
            return
        runs = {f"Run {run.id}, {when(run.started_at)}": run.id for run in state.runs if run.status == COMPLETED}
        self._drawing = True
        options = {PREVIOUS: 0} | runs
        chosen = state.since if state.since in options.values() else 0
        self._since.param.update(options=options, value=chosen, visible=result.earlier is not None)
        self._drawing = False
        if not any(outcome.counts_rows for outcome in result.outcomes):
            self._head.draw(el(".empty", "There is nothing to look into until a rule about rows has run."))
            self._body.draw()
            return
        failing = _failing(result)
        self._rule = self._rule if self._rule in failing else next(iter(failing), "")
        self._head.draw(el(".row.heading", el("h2", "What is new")), self._about_news(result))
        broken = list(dict.fromkeys(outcome.rule.id for outcome in result.outcomes if not outcome.ran))
        missing = banner("error", f"{listing(broken)} could not run, so nothing is known here.") if broken else None
        self._body.draw(missing, self._rules(result), self._causes(result), self._waivers(result))

    def _about_news(self, result: Result) -> Child:
        state = self._state
        if result.earlier:
            run = next((run for run in state.runs if run.id == result.earlier.run), None)
            return el("p.soft", f"Since {result.earlier.name}{f', of {when(run.started_at)}' if run else ''}.")
        if state.as_saved:
            return el("p.soft", "These flags were saved with the view, so there is no run to compare them with.")
        if not result.declared.key:
            action = button(".plain", "Declare a key", send={"action": "key"}) if state.may(EDITOR) else None
            return banner("info", "With a key, each violation is known as new, still failing or fixed.", action)
        action = button(".plain", "Run checks", send={"action": "run"}) if state.may(EDITOR) else None
        return banner("info", state.not_compared or "Comparing…", None if state.runs else action)

    def _rules(self, result: Result) -> Child:
        def figure(rule_id: str, kind: str, count: int) -> Child:
            send = {"action": "rows", "id": rule_id, "kind": kind}
            label = f"{count:,} {kind} in {rule_id}"
            return button(".link", f"{count:,}", send=send, aria_label=label) if count else el("span.soft", "0")

        def line(rule_id: str) -> list[Child]:
            outcomes = result.outcomes_of(rule_id)
            news = [outcome.news for outcome in outcomes if outcome.news]
            counts = {"any": sum(len(o.failing) for o in outcomes), "waived": sum(o.waived for o in outcomes)}
            if result.earlier:
                counts |= {kind: sum(len(getattr(own, kind)) for own in news) for kind in ("new", "still", "fixed")}
            figures = [
                figure(rule_id, kind, count) if news or kind in ("any", "waived") else "–"
                for kind, count in counts.items()
            ]
            where = button(
                ".link", "Where from?", send={"action": "explain", "id": rule_id}, aria_label=f"Where {rule_id} fails"
            )
            return [
                [el("b", rule_id), " · ", outcomes[0].rule.wording[:120]],
                *figures,
                where if rule_id in failing else None,
            ]

        failing = _failing(result)
        ids = dict.fromkeys(
            o.rule.id for o in result.outcomes if o.counts_rows and (o.failing or (o.news and len(o.news.fixed)))
        )
        head = ("Rule", "Failed", "Waived", *("New", "Still failing", "Fixed") * bool(result.earlier), "")
        first = sorted(ids, key=lambda name: -sum(len(o.news.new) for o in result.outcomes_of(name) if o.news))
        return el(".figures-table", listed(head, map(line, first), "No row fails any rule."))

    def _causes(self, result: Result) -> Iterator[Child]:
        if not self._rule:
            return
        wording = result.outcomes_of(self._rule)[0].rule.wording
        yield el(".row.heading", el("h2", f"Where {self._rule} fails"), el("span.soft.cut", wording))
        if self._found is None or self._found[0] is not result or self._found[1] != self._rule:
            soon(partial(self._look, result, self._rule))
            yield el("p.soft", "Looking…")
            return
        *_, causes, pairs = self._found
        for number, cause in enumerate(causes):
            shares = (("Of its failures", cause.share_of_failures, ".error"), ("Of the rows", cause.share_of_rows, ""))
            bars = (
                el(
                    f".share{tone}",
                    el("span.soft", name),
                    el("span.track", el("span", style=f"width:{share:.1%}")),
                    percent(share),
                )
                for name, share, tone in shares
            )
            yield _card(
                f"{cause}.", f"Show the {counted(cause.failed, 'row')}", {"action": "cause", "number": number}, bars
            )
        if not causes:
            yield el("p.soft", "No value or date stands out: its failures are spread evenly, or are too few to tell.")
        for number, pair in enumerate(pairs):
            other = el("p.soft", f"{pair.rule_ids[1]}: {result.outcomes_of(pair.rule_ids[1])[0].rule.wording}")
            yield _card(
                f"{pair}.", f"Show the {counted(pair.both, 'row')}", {"action": "pair", "number": number}, other
            )

    async def _look(self, result: Result, rule_id: str) -> None:
        def work() -> tuple[list[Cause], list[Together]]:
            return result.causes(rule_id), result.together(rule_id)

        with self._state.tasks.reporting():
            self._found = result, rule_id, *await self._state.tasks.run("Looking for causes", work, "causes")
            self._draw()

    async def _show_cause(self, number: int) -> None:
        assert self._found
        cause = self._found[2][number]
        await self._show_rows(rule_ids=(cause.rule_id,), violations="open" * self._has_waivers(), values=cause.filters)

    def _has_waivers(self) -> bool:
        return any(outcome.waivers for outcome in self._state.browsing.result.outcomes_of(self._rule))

    async def _show_pair(self, number: int) -> None:
        assert self._found
        result, pair = self._found[0], self._found[3][number]
        await self._show_rows(
            values=(Picked("", "fails both {} and {}".format(*pair.rule_ids), pair.failing, result.table.version),)
        )

    def _waivers(self, result: Result) -> Iterator[Child]:
        state = self._state
        found, can_change = (
            state.home.triage.waiver_states(result),
            state.can_change(state.entry) and not state.as_saved,
        )
        yield el(".row.heading", el("h2", "Waivers"), el("span.soft", str(len(found) or "")))
        rows = (
            [
                button(".link", w.rule, send={"action": "rows", "id": w.rule, "kind": "waived"}) if at else w.rule,
                w.cells()[:200],
                w.reason,
                w.owner,
                w.until or "–",
                el(f"span.chip.{'valid' if at else 'warning'}", word),
                icon_button("delete", f"Withdraw {w.id}", action="withdraw", id=w.id) if can_change else None,
            ]
            for w, word, at in sorted(found, key=lambda one: bool(one.rows))[:SHOWN_WAIVERS]
        )
        yield el(".waivers", listed(("Rule", "Row", "Reason", "Owner", "Until", "State", ""), rows))
        if not found:
            yield el("p.soft", "None yet. To accept a violation, point at its cell and choose Waive.")
        elif len(found) > SHOWN_WAIVERS:
            yield el("p.soft", f"These are the first {SHOWN_WAIVERS}. The rules file has all of them.")


def _failing(result: Result) -> list[str]:
    """The rules that have failing rows, the most first."""
    ran = {outcome.rule.id for outcome in result.outcomes} - {o.rule.id for o in result.outcomes if not o.ran}
    counts = {name: len(rows) for name, rows in result.open_by_rule.items() if name in ran and rows}
    return sorted(counts, key=lambda name: -counts[name])


def _card(sentence: str, label: str, send: dict[str, Any], more: Child) -> Child:
    return el(".rule.suggestion.row", el(".grow", el(".wording", sentence), more), button(".plain", label, send=send))

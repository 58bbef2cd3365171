"""A table's rules, each with its result."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

import panel as pn

from workbench.core.words import counted
from workbench.reports.nodes import Node, button, el
from workbench.rules.outcome import Outcome
from workbench.rules.rule import Rule
from workbench.ui.components import Handler
from workbench.ui.markup import Markup, icon, icon_button
from workbench.ui.monitoring.runs import when
from workbench.ui.state import State
from workbench.ui.tasks import soon
from workbench.ui.verdicts import breakdown, counts_in_words, explained, overall, status_chip
from workbench.workspace.store import EDITOR

LISTED, LAST_LISTED = 40, 10


class RuleList(pn.viewable.Viewer):
    def __init__(self, state: State, actions: Mapping[str, Handler]) -> None:
        """`actions` lead elsewhere on the page: new, edit, copy, import, filter, group, failures, repair."""
        super().__init__()
        self._state, self._listed = state, LISTED

        async def show(as_saved: bool) -> None:
            await state.open(state.entry.name, as_saved=as_saved)

        handlers: dict[str, Handler] = {
            "switch": state.switch_rule,
            "delete": state.delete_rule,
            "show": show,
            "more": self._show_more,
            "open": state.open,
            **actions,
        }
        self._head = Markup(handlers, sizing_mode="stretch_width")
        self._list = Markup(handlers, sizing_mode="stretch_both", css_classes=["scrolls"])
        self.view = pn.Column(self._head, self._list, sizing_mode="stretch_both", styles={"min-height": "0"})
        state.param.watch(self._draw, ["rules", "shared", "entry", "as_saved", "status"])
        state.browsing.param.watch(self._draw, "result")
        state.browsing.param.watch(lambda _: soon(self._draw_after_the_grid), "selection")

    def __panel__(self) -> pn.Column:
        return self.view

    async def _draw_after_the_grid(self) -> None:
        await asyncio.sleep(0.1)
        self._draw()

    def _draw(self, *_: object) -> None:
        state = self._state
        if state.entry is None:
            return
        editable = not state.as_saved and state.may(EDITOR)
        adding = [
            button(".plain", "Import", send={"action": "import"}, title="From a rule CSV or YAML"),
            button(".primary", icon("add"), "New rule", send={"action": "new"}),
        ]
        title = el(
            "h2.grow",
            "Saved rules " if state.as_saved else "Rules ",
            el("span.soft", str(len(state.rules) + len(state.shared))),
        )
        self._head.draw(el(".row", title, adding if editable else None, style="height:40px"))
        cards = list(self._cards(editable))
        first = button(".link", "Write the first one", send={"action": "new"})
        empty = el(
            ".empty",
            el("p", "No rules yet. A rule says what a good row is like, such as quantity > 0."),
            first if editable else None,
        )
        other = "Check the view by rules of its own" if state.as_saved else "Show the flags that it was saved with"
        switch = el(".empty", button(".link", other, send={"action": "show", "as_saved": not state.as_saved}))
        self._list.draw(cards or empty, switch if state.entry.view else None)

    def _show_more(self) -> None:
        self._listed += LISTED
        self._draw()

    def _cards(self, editable: bool) -> Iterator[Node]:
        """Of many rules: the first, any that the grid is filtered by, and the last, where a new one goes."""
        state = self._state
        rules = [*(("", rule) for rule in state.rules), *state.shared]
        chosen = set(map(str.lower, state.browsing.selection.rule_ids))
        between = range(self._listed, len(rules) - LAST_LISTED)
        left_out = [n for n in between if rules[n][1].id.lower() not in chosen]
        for n, (holder, rule) in enumerate(rules):
            if n not in between or rule.id.lower() in chosen:
                yield self._card(rule, _holder_link(holder) if holder else _buttons(rule) if editable else None)
            elif n == left_out[0]:
                more = button(".link", f"Show {min(len(left_out), LISTED)} more", send={"action": "more"})
                yield el(".empty", el("p", f"{counted(len(left_out), 'rule')} not shown. Find one by its ID, or"), more)

    def _outcomes(self, rule: Rule) -> list[Outcome]:
        """Empty if the result is from before the rule was edited."""
        result = self._state.browsing.result
        ran = next((other for other in result.rules if other.id == rule.id), None) if result is not None else None
        return result.outcomes_of(rule.id) if ran is not None and ran.active and ran.spec() == rule.spec() else []

    def _card(self, rule: Rule, buttons: Node | Iterator[Node] | None) -> Node:
        outcomes = self._outcomes(rule)
        chosen = rule.id.lower() in map(str.lower, self._state.browsing.selection.rule_ids)
        logic = rule.own_description() + f" where {rule.where}" * bool(rule.where)
        messages = {o.message: o.status for o in outcomes if o.message}
        browse = button(".link", "Browse the query's rows", send={"action": "failures", "id": rule.id})
        return el(
            f".rule{'.inactive' * (not rule.active)}{'.chosen' * chosen}",
            el(
                ".row",
                el("span.id.cut", rule.id, title=rule.id),
                el("span.soft.grow.cut", rule.category),
                self._verdict(rule, outcomes),
            ),
            el(".wording", rule.wording),
            el(".mono.soft.cut", logic, title=logic) if logic != rule.wording else None,
            (el(f".message.{status}", explained(message)) for message, status in messages.items()),
            el(".row.wrap", (el("span.chip", label) for label in [*{rule.check_type} - {"monitoring"}, *rule.labels])),
            breakdown(outcomes) if outcomes else None,
            browse if outcomes and outcomes[0].found is not None and outcomes[0].failed else None,
            None if self._state.as_saved else self._last_run(rule),
            el(
                ".row.foot",
                el("span.soft.grow", counts_in_words(outcomes) if outcomes else "", title=f"Owner: {rule.owner}"),
                icon_button("repair", f"Steps that would help with {rule.id}", action="repair", id=rule.id)
                if buttons and any(o.failing for o in outcomes)
                else None,
                buttons,
            ),
            data_rule=rule.id,
        )

    def _last_run(self, rule: Rule) -> Node | None:
        runs, last = self._state.runs, self._state.status.get("checks", {}).get(rule.id)
        if last:
            text = f"{last['last_run_status']}, {last.get('current_severity', '').removeprefix('execution_error')}"
            return el(
                ".soft.cut", f"Last run: {text.rstrip(', ')} · {when(last['last_executed_at'])}", style="font-size:12px"
            )
        found = next((run for run in runs if rule.id in run.rule_ids), None)
        return found and el(".soft.cut", f"Last run: {found.status} · {when(found.started_at)}", style="font-size:12px")

    def _verdict(self, rule: Rule, outcomes: Sequence[Outcome]) -> Node:
        if not outcomes:
            return el("span.chip", "…" if rule.active else "inactive")
        status, flagged = overall(outcomes), len(self._state.browsing.result.failing_by_rule[rule.id])
        if not flagged or not all(outcome.ran for outcome in outcomes):
            return status_chip(
                status, f"{outcomes[0].failed:,} failed" if rule.level == "query" and outcomes[0].failed else ""
            )
        send = {"action": "filter", "id": rule.id}
        new = sum(len(outcome.news.new) for outcome in outcomes if outcome.news)
        return button(
            "",
            status_chip(status, f"{flagged:,} failed" + f", {new:,} new" * bool(new)),
            send=send,
            title=f"{status}: show the rows that fail {rule.id}",
        )


def _holder_link(holder: str) -> Node:
    return button(".link", f"from {holder}", send={"action": "open", "name": holder})


def _buttons(rule: Rule) -> Iterator[Node]:
    for action in ("edit", "copy", "delete"):
        yield icon_button(action, f"{action.capitalize()} {rule.id}", action=action, id=rule.id)
    send, state = {"action": "switch", "id": rule.id}, str(rule.active).lower()
    yield button(
        ".switch", send=send, role="switch", aria_label=f"{rule.id} is active", title="Active", aria_checked=state
    )

"""A table's rules, each with its result."""

from collections.abc import Awaitable, Callable, Iterator

import panel as pn

from workbench.core.errors import WorkbenchError
from workbench.rules.result import Outcome
from workbench.rules.rule import Rule
from workbench.ui.components import Handler
from workbench.ui.markup import Markup, Node, button, el, icon, icon_button
from workbench.ui.state import State

STATUS_WORDS = {"execution_error": "did not run"}


def status_chip(status: str, text: str = "") -> Node:
    return el(f"span.chip.{status}", icon(status), text or STATUS_WORDS.get(status, status))


def explained(message: str) -> list[Node]:
    """An error's sentence and, in fixed width, the lines that point at the spot."""
    sentence, _, spot = message.partition("\n")
    return [el("div", sentence), *([el("pre", spot)] if spot else [])]


class RuleList(pn.viewable.Viewer):
    def __init__(
        self,
        state: State,
        edit: Callable[[Rule | None, Rule | None], None],
        import_rules: Handler,
        show_rule: Callable[[str], Awaitable[None]],
    ) -> None:
        super().__init__()
        self._state = state

        def copy(id: str) -> None:
            edit(None, state.rule(id))

        async def filter_by(id: str) -> None:
            await (state.browsing.only() if state.browsing.selection.rule_ids == (id,) else show_rule(id))

        async def show(as_saved: bool) -> None:
            await state.open(state.entry.name, as_saved=as_saved)

        handlers: dict[str, Handler] = {
            "new": lambda: edit(None, None),
            "edit": lambda id: edit(state.rule(id), state.rule(id)),
            "copy": copy,
            "switch": state.switch_rule,
            "delete": state.delete_rule,
            "filter": filter_by,
            "import": import_rules,
            "show": show,
        }
        self._head = Markup(handlers, sizing_mode="stretch_width")
        self._list = Markup(handlers, sizing_mode="stretch_both", css_classes=["scrolls"])
        self.view = pn.Column(self._head, self._list, sizing_mode="stretch_both", styles={"min-height": "0"})
        state.param.watch(self._draw, ["rules", "entry", "as_saved"])
        state.browsing.param.watch(self._draw, ["result", "selection"])

    def __panel__(self) -> pn.Column:
        return self.view

    def _draw(self, *_: object) -> None:
        state = self._state
        if state.entry is None:
            return
        editable = not state.as_saved
        self._head.draw(
            el(
                ".row",
                el("h2.grow", "Rules " if editable else "Saved rules ", el("span.soft", str(len(state.rules)))),
                button(".plain", "Import", send={"action": "import"}, title="From a rule CSV or YAML")
                if editable
                else None,
                button(".primary", icon("add"), "New rule", send={"action": "new"}) if editable else None,
                style="height:40px",
            )
        )
        result = state.browsing.result
        outcomes = {outcome.rule.id: outcome for outcome in result.outcomes} if result is not None else {}
        cards = [self._card(rule, outcomes.get(rule.id), editable) for rule in state.rules]
        empty = el(
            ".empty",
            el("p", "No rules yet. A rule says what a good row is like, such as quantity > 0."),
            button(".link", "Write the first one", send={"action": "new"}),
        )
        other = "Check the view by rules of its own" if state.as_saved else "Show the flags that it was saved with"
        switch = (
            el(".empty", button(".link", other, send={"action": "show", "as_saved": editable}))
            if state.entry.view
            else None
        )
        self._list.draw(cards or empty, switch)

    def _card(self, rule: Rule, outcome: Outcome | None, editable: bool) -> Node:
        if outcome is not None and outcome.rule.spec() != rule.spec():
            outcome = None  # that was the result before the rule was edited
        if outcome is None:
            verdict = el("span.chip", "…" if rule.active else "inactive")
        elif outcome.failed:
            chip = status_chip(outcome.status, f"{outcome.failed:,} failed")
            verdict = button(
                "",
                chip,
                send={"action": "filter", "id": rule.id},
                title=f"{outcome.status}: show the rows that fail {rule.id}",
            )
        else:
            verdict = status_chip(outcome.status)
        chosen = rule.id.lower() in map(str.lower, self._state.browsing.selection.rule_ids)
        logic = self._logic(rule)
        return el(
            f".rule{'.inactive' * (not rule.active)}{'.chosen' * chosen}",
            el(".row", el("span.id.cut", rule.id, title=rule.id), el("span.soft.grow.cut", rule.category), verdict),
            el(".wording", rule.wording),
            el(".mono.soft.cut", logic, title=logic) if logic != rule.wording else None,
            el(f".message.{outcome.status}", explained(outcome.message)) if outcome and outcome.message else None,
            el(
                ".row.foot",
                el("span.soft.grow.cut", _counts(outcome), title=f"Owner: {rule.owner}"),
                _buttons(rule) if editable else None,
            ),
            data_rule=rule.id,
        )

    def _logic(self, rule: Rule) -> str:
        try:
            return rule.own_description() + (f" where {rule.where}" if rule.where else "")
        except WorkbenchError:
            return ""


def _counts(outcome: Outcome | None) -> str:
    if outcome is None or not outcome.ran:
        return ""
    counts = {"passed": outcome.passed, "blank": outcome.blank, "filtered": outcome.filtered}
    return " · ".join(f"{number:,} {word}" for word, number in counts.items() if number or word == "passed")


def _buttons(rule: Rule) -> Iterator[Node]:
    for action in ("edit", "copy", "delete"):
        yield icon_button(action, f"{action.capitalize()} {rule.id}", action=action, id=rule.id)
    label = f"{rule.id} is active"
    yield button(
        ".switch",
        send={"action": "switch", "id": rule.id},
        role="switch",
        aria_label=label,
        title="Active",
        aria_checked=str(rule.active).lower(),
    )

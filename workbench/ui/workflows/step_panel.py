"""The selected step: what is wrong with it, and its form."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import panel as pn

from workbench.core import kinds
from workbench.core.errors import WorkbenchError
from workbench.flows import editing
from workbench.flows.graph import Fault, Node
from workbench.flows.step import StepName
from workbench.flows.steps.checks import Rules, with_category
from workbench.flows.steps.standards import MergeSpellings
from workbench.reports.nodes import Child, button, el
from workbench.rules.rule import Rule
from workbench.ui import forms
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog
from workbench.ui.markup import Markup, icon, icon_button
from workbench.ui.tasks import soon
from workbench.ui.verdicts import explained
from workbench.ui.workflows import dialogs
from workbench.ui.workflows.cluster_review import ClusterReview
from workbench.ui.workflows.inputs import shown_value, step_input, written_value
from workbench.ui.workflows.state import Editing
from workbench.ui.workflows.tracing import show_trace

_INPUT = StepName(label="Input", doc="The step whose rows it works on.")


class StepPanel:
    def __init__(self, state: Editing, dialog: Dialog) -> None:
        self._state = state
        handlers: dict[str, Handler] = {
            "fix": self._fix,
            "select": state.select,
            "disable": lambda name, on: soon(partial(state.change, name, {"disabled": on or None})),
            "delete": lambda name: soon(partial(state.edit, partial(editing.deleted, name=name))),
            "rename": partial(dialogs.rename_step, state, dialog),
            "rule": partial(dialogs.edit_rule, state, dialog),
            "clusters": partial(ClusterReview, state, dialog),
            "trace": partial(show_trace, state, dialog),
            "drop_rule": self._drop_rule,
        }
        self._head, self._rules = (Markup(handlers, sizing_mode="stretch_width") for _ in range(2))
        self._form = pn.Column(**forms.UNCUT)
        content = pn.Column(self._head, self._form, **forms.UNCUT)
        self.view = pn.Column(
            content, width=330, sizing_mode="stretch_height", styles=forms.SCROLLS, margin=(8, 0, 0, 14)
        )
        state.param.watch(self._draw, ["validation", "selected"])
        state.param.watch(self._build, "form_turn")

    def _draw(self, *_: object) -> None:
        state, node = self._state, self._state.node
        if state.validation is None:
            return
        problems = list(enumerate(state.validation.problems))
        if node is None:
            hint = "Select a step to see its rows and its settings. Draw a line between two to connect them."
            about = state.workflow.settings()[0].description
            self._head.draw(el("p", about), el("p.soft", hint), (_problem(n, p, named=True) for n, p in problems))
            return
        name, is_off = node.name, node.disabled
        switch = button(
            ".switch", send={"action": "disable", "name": name, "on": not is_off}, role="switch",
            aria_checked=str(not is_off).lower(), aria_label="Enabled", title="Enable" if is_off else "Disable",
        )  # fmt: skip
        tools = (
            icon_button("edit", "Rename the step", action="rename"),
            icon_button("delete", "Delete the step", action="delete", name=name),
        )
        about = node.step.help().partition("\n\n")[0].replace("`", "") if node.step else ""
        self._head.draw(
            el(
                ".row",
                el("h2.cut", name),
                el("span.soft.grow.cut", node.step.title if node.step else ""),
                switch,
                tools,
            ),
            (_problem(n, problem) for n, problem in problems if problem.step == name),
            el("p.soft", about, style="margin:6px 0"),
            button(".primary", "Review the clusters", send={"action": "clusters"}, style="margin-bottom:6px")
            if isinstance(node.step, MergeSpellings)
            else None,
        )
        self._rules.draw(self._rule_list(node))

    def _rule_list(self, node: Node) -> Iterator[Child]:
        for number, spec in enumerate(shown_value(Rules(), node.spec.get("rules"))):
            try:
                wording = Rule(**with_category(spec)).wording
            except WorkbenchError:
                wording = str(spec.get("expression") or spec.get("kind"))
            name = str(spec.get("id") or "")
            edit = icon_button("edit", f"Edit {name}", action="rule", number=number)
            drop = icon_button("delete", f"Delete {name}", action="drop_rule", number=number)
            trace = button(
                ".link", "Which step broke it?", send={"action": "trace", "id": name}, aria_label=f"Trace {name}"
            )
            yield el(
                ".rule",
                el(".row", el("span.mono.grow.cut", name), edit, drop),
                el(".wording", wording),
                trace if name else None,
            )
        yield button(".plain", icon("add"), "Add a rule", send={"action": "rule"}, style="margin-bottom:6px")

    def _build(self, *_: object) -> None:
        state, node = self._state, self._state.node
        if node is None:
            self._form.clear()
            return
        outlets = [
            str(outlet) for other in state.validation.graph.order if other is not node for outlet in other.outlets
        ]
        fields = ({"input": _INPUT} if node.takes_input else {}) | (node.step.fields() if node.step else {})
        written = {"input": str(node.input or "")} | node.spec
        if "column" in written and "column" not in fields:
            written["columns"] = written["column"]
        offers = dialogs.offers_for(state, node)

        def widget(key: str, setting: kinds.Field) -> Any:
            def changed(*_: object) -> None:
                if isinstance(setting, StepName | kinds.TableName):  # the form's other lists follow from these
                    soon(partial(state.change, node.name, changes()))
                else:  # a new callable each time, by which the last keystroke is told from the earlier ones
                    soon(partial(state.typed, node.name, key, partial(changes)))

            def changes() -> dict[str, Any]:
                return {key: written_value(setting, given.value())} | ({"column": None} if key == "columns" else {})

            given = step_input(setting, shown_value(setting, written.get(key)), offers, outlets, changed)
            return given.view

        self._form[:] = [self._rules if isinstance(f, Rules) else widget(key, f) for key, f in fields.items()]

    async def _fix(self, problem: int, fix: int) -> None:
        found = self._state.validation.problems[problem]
        await self._state.change(found.step, dict(found.fixes[fix].changes))

    async def _drop_rule(self, number: int) -> None:
        rules = self._state.workflow.step(self._state.step)["rules"]
        await self._state.change(self._state.step, {"rules": rules[:number] + rules[number + 1 :] or None})


def _problem(number: int, problem: Fault, *, named: bool = False) -> Child:
    step = button(".link", problem.step, send={"action": "select", "outlet": problem.step}) if named else None
    fixes = (
        button(".plain.fix", fix.label, send={"action": "fix", "problem": number, "fix": n})
        for n, fix in enumerate(problem.fixes)
    )
    text = el(".text", step, explained(problem.message))
    return el(f".banner.{problem.level}", icon(problem.level), text, el("span.actions", fixes), role="status")

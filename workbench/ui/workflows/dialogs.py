"""The editor's dialogs."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.errors import FlowError, RuleError
from workbench.core.kinds import Field
from workbench.flows import editing
from workbench.flows.graph import Node
from workbench.flows.step import STEPS, Step
from workbench.flows.steps.checks import with_category
from workbench.flows.steps.code import Python
from workbench.flows.workflow import Configuration, Settings, Spec
from workbench.reports.nodes import button, el
from workbench.rules.rule import Rule
from workbench.sources.table import Table
from workbench.ui import forms
from workbench.ui.dialogs import Dialog
from workbench.ui.markup import Markup
from workbench.ui.rule_form import RuleForm
from workbench.ui.tasks import soon
from workbench.ui.workflows.inputs import shown_value, step_input, written_value
from workbench.ui.workflows.state import Editing


def _input_table(state: Editing, node: Node) -> Table | None:
    done = state.validation.steps[node.name]
    data = done.work.main or done.made.get("")
    return data.table if data else None


def offers_for(state: Editing, node: Node) -> forms.Offers:
    table, other = _input_table(state, node), next(iter(node.others.values()), "")
    tables, theirs = [entry.name for entry in state.state.entries], state.validation.columns(str(other)) or []
    theirs = state.state.columns().get(str(node.spec.get("reference")), theirs)
    return forms.Offers(table.names if table else [], tables, forms.completions(table.columns if table else ()), theirs)


def _form(fields: Mapping[str, Field], written: Spec) -> tuple[list[Any], Callable[[], Spec]]:
    inputs = {
        key: step_input(setting, shown_value(setting, written.get(key)), forms.Offers(), [], lambda *_: None)
        for key, setting in fields.items()
    }
    views = [given.view for given in inputs.values()]
    return views, lambda: {key: written_value(fields[key], given.value()) for key, given in inputs.items()}


def new_workflow(state: Editing, dialog: Dialog) -> None:
    name = forms.text_input("Name")
    file = forms.text_input("Or copy a workflow file", placeholder="its path on this machine")

    async def create() -> None:
        path, wanted = file.value_input.strip(), name.value_input.strip()
        if not (path or wanted):
            raise FlowError("Give a name, or the path of a file.")
        made = await state.tasks.run("", partial(state.home.workflows.add, path or {"steps": []}, wanted))
        soon(partial(state.open, made.name))

    dialog.ask("New workflow", name, file, confirm="Create", action=create)


def remove_workflow(state: Editing, dialog: Dialog, name: str) -> None:
    async def remove() -> None:
        await state.tasks.run("", partial(state.home.workflows.remove, name))
        await state.refresh()

    text = el("p", f"Remove {name} and its history? The files and views that it has saved stay.")
    dialog.ask("Remove the workflow", Markup(nodes=text), confirm="Remove", action=remove)


async def add_step(state: Editing, dialog: Dialog) -> None:
    await state.flush()
    graph = state.validation.graph
    node = state.node or (graph.nodes[-1] if graph.nodes else None)
    after = state.selected if "." in state.selected else str(node.outlets[0]) if node else ""
    between = pmui.Switch(label="Insert it before the steps that follow", value=True, size="small")
    between.visible = bool(node and any(graph.readers(outlet) for outlet in node.outlets if str(outlet) == after))

    async def add(kind: str) -> None:
        dialog.close()
        await state.edit(partial(editing.added, settings={"kind": kind}, after=after, between=between.value))

    def card(kind: type[Step]) -> Any:
        about = kind.help().partition("\n")[0].partition(". ")[0].replace("`", "").rstrip(".")
        send = {"action": "add", "kind": kind.kind}
        return button(
            ".kind", el("b", kind.title), el(".soft.cut", about), send=send, aria_label=kind.title, title=about
        )

    order = list(dict.fromkeys(kind.family for kind in STEPS.values()))
    families = groupby(sorted(STEPS.values(), key=lambda kind: order.index(kind.family)), key=lambda kind: kind.family)
    kinds = el(".kinds", (el("section", el("h2", family), map(card, own)) for family, own in families))
    where = Markup(nodes=el("p", f"It will read {after}." if after else "Start with a source."))
    dialog.ask("Add a step", where, between, Markup({"add": add}, kinds, sizing_mode="stretch_width"), wide=True)


def rename_step(state: Editing, dialog: Dialog) -> None:
    old, name = state.step, forms.text_input("Name", state.step)

    async def rename() -> None:
        editing.renamed(state.workflow, old, new := name.value_input.strip())  # a bad name keeps the dialog open
        await state.edit(lambda workflow: (editing.renamed(workflow, old, new), new))

    dialog.ask("Rename the step", name, confirm="Rename", action=rename)


def edit_rule(state: Editing, dialog: Dialog, number: int | None = None) -> None:
    if (node := state.node) is None:
        return
    rules, table = list(node.spec.get("rules") or []), _input_table(state, node)
    written = {} if number is None else rules[number]
    try:
        start = Rule.drafted(with_category(written))[0]
    except RuleError:
        start = None
    above = (str(outlet) for other in state.validation.graph.order if other is not node for outlet in other.outlets)
    others = {name: state.validation.columns(name) or [] for name in above} | state.state.columns()
    form = RuleForm(table.columns if table else (), lambda: others, start, lambda *_: None)
    name = forms.text_input("ID", str(written.get("id") or ""), placeholder="assigned if left out")

    async def save() -> None:
        spec = Rule(**form.spec(), id=name.value_input.strip()).spec()
        now = list(state.workflow.step(node.name).get("rules") or []) if node.name in state.workflow.names else None
        if now is None or (number is not None and written not in now):
            raise FlowError("This rule or its step has been changed elsewhere. Close this, and open it again.")
        changed = [*now, spec] if number is None else [spec if rule == written else rule for rule in now]
        await state.change(node.name, {"rules": changed})

    dialog.ask("Rule", name, form.view, confirm="Save rule", action=save)


def settings(state: Editing, dialog: Dialog) -> None:
    fields = {key: setting for key, setting in Settings.fields().items() if key != "configurations"}
    views, values = _form(fields, state.workflow.rest)
    where = Markup(nodes=el("p.soft", f"Paths are now relative to {state.workflow.folder}."))

    async def save() -> None:
        await state.edit(partial(editing.configured, changes=values()))

    dialog.ask("Settings", *views, where, confirm="Save", action=save)


def configuration(state: Editing, dialog: Dialog, run: Callable[..., Any], name: str = "") -> None:
    known = dict(state.workflow.rest.get("configurations") or {})
    views, values = _form(
        Configuration.fields(), known.get(name) or {"parameters": state.workflow.rest.get("parameters")}
    )
    named = forms.text_input("Name", name)

    async def save() -> None:
        if not (new := named.value_input.strip()) or new.lower() in (k.lower() for k in known if k != name):
            raise FlowError("A configuration needs a name of its own.")
        given = {key: value for key, value in values().items() if value is not None}
        usual = state.workflow.settings()[0].parameters.items()
        given["parameters"] = {
            key: value for key, value in given.get("parameters", {}).items() if (key, value) not in usual
        }
        if problems := Configuration().fill(given):
            raise FlowError(problems[0].message)
        rest = {key: value for key, value in known.items() if key != name}
        await state.edit(partial(editing.configured, changes={"configurations": rest | {new: given}}))

    async def save_and_run() -> None:
        await save()
        soon(partial(run, config=named.value_input.strip()))

    verb = "Save" if name else "Create"
    dialog.ask("Run configuration", named, *views, confirm=f"{verb} and run", action=save_and_run, also={verb: save})


def untrusted_code(state: Editing, steps: list[Spec]) -> dict[str, str]:
    drafts = {s["name"]: str(s.get("code") or "") for s in steps if str(s.get("kind")).lower() == Python.kind}
    return {name: code for name, code in drafts.items() if not state.home.workflows.trusts(code)}


def trust(state: Editing, dialog: Dialog, codes: Mapping[str, str], then: Callable[[], Any] | None = None) -> None:
    async def agree() -> None:
        await state.trust(list(codes.values()))
        if then:
            soon(then)

    warning = el("p", "Python can do all that you can on this machine. Trust it only if you know what it does.")
    shown = Markup(
        nodes=[warning, [(el("h2", name), el("pre.sql.code", code)) for name, code in codes.items()]],
        sizing_mode="stretch_width",
    )
    dialog.ask("Trust this Python?", pn.Column(shown, **forms.UNCUT), confirm="I trust it", action=agree)

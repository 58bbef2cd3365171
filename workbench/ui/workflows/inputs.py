"""Widgets for the settings that only steps have. The rest are as in a rule's form."""

from collections.abc import Callable, Sequence
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core import kinds
from workbench.core.kinds import Field
from workbench.flows.parameters import Parameters
from workbench.flows.step import ByColumn, Code, Expressions, NamedSteps, StepName, StepNames
from workbench.flows.steps.duplicates import WAYS, Ways
from workbench.flows.steps.rows import Ratios
from workbench.reports.nodes import button, el
from workbench.ui import forms
from workbench.ui.markup import Markup, icon_button

_PAIRS: dict[type[Field], tuple[Field, Field]] = {
    ByColumn: (kinds.ColumnName(label="Column", required=True), kinds.Text(label="New name")),
    Expressions: (kinds.Text(label="Name"), kinds.SparkSql(label="Spark SQL")),
    NamedSteps: (kinds.Text(label="Name in SQL"), StepName(label="Step", required=True)),
    Ways: (kinds.ColumnName(label="Column", required=True), kinds.Choice(tuple(WAYS), label="Way", required=True)),
    Ratios: (kinds.Text(label="Branch"), kinds.Text(label="Part")),
    Parameters: (kinds.Text(label="Name"), kinds.Text(label="Value")),
}


def shown_value(setting: Field, written: Any) -> Any:
    """What is wrong, or has a parameter in it, is shown as it was written wherever a widget can."""
    try:
        return setting.convert(setting.default if written is None else written)
    except ValueError:
        is_pairs = type(setting) in _PAIRS
        as_text = isinstance(setting, kinds.Number | kinds.Text | kinds.Choice | kinds.Nested) and not is_pairs
        if isinstance(written, dict) and isinstance(setting, kinds.Nested):
            return {key: str(value or "") for key, value in written.items()} if is_pairs else written
        return written if isinstance(written, str) and as_text else setting.default


def written_value(setting: Field, given: Any) -> Any:
    """None for what need not be written."""
    try:
        given = setting.convert(given)
    except ValueError:  # the validation will say so
        return given
    return None if given == setting.default else given


def step_input(
    setting: Field, value: Any, offers: forms.Offers, outlets: Sequence[str], changed: Callable[..., object]
) -> forms.Input:
    if isinstance(setting, StepName | StepNames):
        like = kinds.ColumnName if isinstance(setting, StepName) else kinds.ColumnNames
        return forms.input_for(
            like(label=setting.label, doc=setting.doc, required=True), value, forms.Offers(outlets), changed
        )
    if isinstance(setting, Code):
        mono = {"& textarea": {"fontFamily": "ui-monospace, monospace", "whiteSpace": "pre"}}
        area = pmui.TextAreaInput(label=setting.label, value=value, auto_grow=True, rows=6, sx=mono, **forms.SMALL)
        area.param.watch(changed, "value_input")
        return forms.Input(area, lambda: area.value_input)
    if type(setting) in _PAIRS:
        return _pairs(setting, value, offers, outlets, changed)
    return forms.input_for(setting, value, offers, changed)


def _pairs(
    setting: Field, value: dict[str, Any], offers: forms.Offers, outlets: Sequence[str], changed: Callable[..., object]
) -> forms.Input:
    entries: dict[Any, list[forms.Input]] = {}
    names: dict[Any, str] = {}
    rows = pn.Column(**forms.UNCUT)

    def add(key: str = "", text: str = "") -> None:
        def remove() -> None:
            del entries[row]
            rows.remove(row)
            changed()

        parts = [
            step_input(part, given, offers, outlets, changed)
            for part, given in zip(_PAIRS[type(setting)], (key, text), strict=True)
        ]
        cross = Markup({"remove": remove}, icon_button("close", "Remove", action="remove"), align="center")
        first, second = (part.view for part in parts)
        line = {"sizing_mode": "stretch_width", "styles": {"gap": "4px"}}
        row: Any
        if isinstance(setting, Expressions):
            second.placeholder = ""
            row = pn.Column(pn.Row(first, cross, **line), second, **forms.UNCUT)
        else:
            row = pn.Row(first, second, cross, **line)
        entries[row], names[row] = parts, key
        rows.append(row)

    for pair in value.items() or [("", "")] * setting.required:
        add(*pair)
    more = button(".link", "Add", send={"action": "add"}, aria_label=f"Add to {setting.label}")
    head = Markup(
        {"add": add},
        el(".row", el("b.grow", setting.label, title=setting.doc), more),
        sizing_mode="stretch_width",
        margin=(8, 2, 2, 2),
    )

    def pairs() -> dict[str, object]:
        found: dict[str, object] = {}
        for row, (key, text) in entries.items():
            names[row] = name = str(key.value()).strip() or names[row]  # while a name is typed anew, it has its last
            if name:
                found[name + " " * sum(known.strip() == name for known in found)] = text.value()  # neither is lost
        return found

    return forms.Input(pn.Column(head, rows, **forms.UNCUT), pairs)

"""A widget for each sort of setting, so that a kind's form follows from its declaration."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import panel as pn
import panel_material_ui as pmui
import param

from workbench.core import kinds, specs
from workbench.core.kinds import Field
from workbench.core.table import Column
from workbench.reports.nodes import styles
from workbench.rules.kinds.columns import ColumnConditions
from workbench.rules.severity import LEVELS, Thresholds
from workbench.sparksql.calls import function_names
from workbench.sparksql.parse import quote_name
from workbench.ui.components import Component, web

WIDE: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (7, 0)}
UNCUT: dict[str, Any] = {"sizing_mode": "stretch_width", "styles": {"flex": "none", "max-height": "none"}}
"""For a column inside one that scrolls. Bokeh would keep it to the height of that."""
SCROLLS = {"overflow": "hidden auto", "min-height": "0"}
SMALL: dict[str, Any] = {"size": "small", **WIDE}


class SqlInput(Component):
    value = param.String()
    label = param.String()
    placeholder = param.String()
    lines = param.Integer(1)
    completions = param.List(doc="Pairs of a word and what it is.")

    _esm = web("dom.js", "sql_input.js")
    _stylesheets = [styles("base.css"), web("sql_input.css")]


@dataclass(frozen=True)
class Offers:
    """What a form's lists and completions offer."""

    columns: Sequence[str] = ()
    tables: Sequence[str] = ()
    completions: list[tuple[str, str]] = field(default_factory=list)
    their_columns: Sequence[str] = ()


@dataclass(frozen=True)
class Input:
    view: Any
    value: Callable[[], object]


def completions(columns: Sequence[Column]) -> list[tuple[str, str]]:
    return [*((quote_name(c.name), c.type.label) for c in columns), *((name, "function") for name in function_names())]


async def typing_arrived() -> None:
    """Panel holds back what was typed for a moment, but not the click on a button that follows."""
    await asyncio.sleep(0.1)


def text_input(label: str, value: str = "", **options: Any) -> Any:
    return pmui.TextInput(label=label, value=value, **SMALL | options)


def set_text(widget: Any, value: str) -> None:
    widget.value = value
    if widget.value_input != value:  # typed since, but not yet entered
        widget.param.trigger("value")


def input_for(setting: Field, value: Any, offers: Offers, changed: Callable[..., object]) -> Input:
    label, hint = str(setting.label), {"description": setting.doc} if setting.doc else {}

    known = offers.tables if isinstance(setting, kinds.TableName) else offers.columns
    known = offers.their_columns if isinstance(setting, kinds.TheirColumn | kinds.TheirColumns) else known
    optional = not setting.required and not setting.default

    def watched(widget: Any, name: str = "value", convert: Callable[[Any], object] = lambda given: given) -> Input:
        widget.param.watch(changed, name)
        return Input(widget, lambda: convert(getattr(widget, name)))

    if isinstance(setting, kinds.SparkSql):
        lines, example = (
            (3, str(setting.doc).rpartition("as in ")[2].rstrip(".")) if setting.required else (1, "optional")
        )
        return watched(
            SqlInput(value=value, label=label, lines=lines, placeholder=example, completions=offers.completions, **WIDE)
        )
    if isinstance(setting, kinds.Switch):
        return watched(pmui.Switch(label=label, value=value, size="small", margin=(7, 6), **hint))
    if isinstance(setting, kinds.Choice):
        options = {f"{name}: {meaning}" if meaning else name: name for name, meaning in setting.options.items()}
        options |= {value: value} if value and value not in setting.options else {}
        return watched(_select(label, options, value, hint, optional))
    if isinstance(setting, kinds.ColumnName | kinds.TheirColumn | kinds.TableName):
        (value,) = _spelt_as([value], known)
        return watched(_select(label, {name: name for name in [*known, value] if name}, value, hint, optional))
    if isinstance(setting, kinds.ColumnNames | kinds.TheirColumns):
        value = _spelt_as(value, known)
        names = list(dict.fromkeys([*known, *value]))
        choice = pmui.MultiChoice(
            label=label,
            options=names,
            value=value,
            searchable=len(names) > 12,
            visual_size="small",
            **WIDE,
            **hint,
        )
        # Left open after a choice, the list would cover the form.
        choice.param.watch(lambda e: len(e.new) > len(e.old) and choice.param.update(dropdown_open=False), "value")
        return watched(choice)
    if isinstance(setting, kinds.Texts):
        widget = pmui.TextAreaInput(
            label=f"{label}, one to a line", value="\n".join(value), auto_grow=True, rows=1, max_rows=8, **SMALL, **hint
        )
        return watched(widget, "value_input", lambda text: [line for line in text.split("\n") if line])
    if isinstance(setting, ColumnConditions):
        parts = {
            key: watched(
                _select(f"Every column with {key}", {name: name for name in choices}, value.get(key, ""), {}, True)
            )
            if choices
            else watched(
                text_input(f"Every column with {key}", value.get(key, ""), placeholder="*_id" * (key == "name")),
                "value_input",
            )
            for key, choices in setting.CHOICES.items()
        }
        column = pn.Column(*(part.view for part in parts.values()), sizing_mode="stretch_width")
        return Input(column, lambda: {key: part.value() for key, part in parts.items() if part.value()})
    if isinstance(setting, kinds.Nested):
        text = value if isinstance(value, str) else specs.dumps(value).strip() if value else ""
        area = pmui.TextAreaInput(
            label=label, value=text, helper_text=setting.doc, auto_grow=True, rows=2, max_rows=10, **SMALL
        )
        return watched(area, "value_input")
    if isinstance(setting, Thresholds):
        limits = {
            level: watched(
                text_input(f"{level} above", str(value.get(level, "")), placeholder="10 or 5%"), "value_input"
            )
            for level in LEVELS
        }
        row = pn.Row(*(limit.view for limit in limits.values()), sizing_mode="stretch_width", styles={"gap": "6px"})
        return Input(row, lambda: {level: limit.value() for level, limit in limits.items() if limit.value()})
    return watched(text_input(label, "" if value is None else str(value), **hint), "value_input")


def _select(label: str, options: dict[str, str], value: str, hint: dict[str, Any], optional: bool = False) -> Any:
    options = {"(none)" if optional else "Choose…": "", **options} if optional or not value else options
    return pmui.Select(label=label, options=options, value=value, searchable=len(options) > 12, **SMALL, **hint)


def _spelt_as(names: Sequence[str], known: Sequence[str]) -> list[str]:
    spellings = {name.lower(): name for name in known}
    return [spellings.get(name.lower(), name) for name in names]

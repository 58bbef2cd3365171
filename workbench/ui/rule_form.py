"""The settings of one rule, as widgets that follow from its kind's declaration."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.kinds import TheirColumn, TheirColumns
from workbench.core.table import Column
from workbench.reports.nodes import button, el
from workbench.rules.rule import KINDS, Rule, same_table
from workbench.ui import forms
from workbench.ui.markup import Markup

_FIRST = ("description", "category")
_LAST = ("where", "severity", "active")
_ASSIGNED = ("id", "owner")
_RARE = ("columns_where", "expressions", "key_expressions", "table_where", "ignore", "words", "value")
_GROUPS = {"sql": "Written in SQL", "row": "About each row", "table": "About the whole table"}


def _kind_groups() -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {title: {} for title in _GROUPS.values()}
    for name, kind in KINDS.items():
        groups[_GROUPS["sql" if kind.title.startswith("SQL") else kind.level]][kind.title] = name
    return groups


class RuleForm:
    def __init__(
        self,
        columns: Sequence[Column],
        tables: Callable[[], Mapping[str, list[str]]],
        start: Rule | None,
        changed: Callable[..., None],
    ) -> None:
        """`tables` gives the others that a rule may name, each with its columns."""
        self._columns, self._tables, self._changed = columns, tables, changed
        self._completions = forms.completions(columns)
        self._kind = pmui.Select(
            label="Kind", groups=_kind_groups(), value="expression", searchable=True, **forms.SMALL
        )
        self._kind.param.watch(self._kind_changed, "value")
        self._help = Markup(sizing_mode="stretch_width", margin=(0, 2, 4, 2))
        self._fields = pn.Column(**forms.UNCUT)
        self.view = pn.Column(self._kind, self._help, self._fields, **forms.UNCUT)
        self._values: dict[str, Any] = {}
        self._inputs: dict[str, forms.Input] = {}
        self.fill(start)

    def fill(self, rule: Rule | None) -> None:
        self._inputs, self._values = {}, {name: getattr(rule, name) for name in rule.fields()} if rule else {}
        kind = rule.kind if rule else "expression"
        if kind == self._kind.value:
            self._build()
        else:
            self._kind.value = kind

    def spec(self) -> dict[str, Any]:
        """Settings whose widgets have not been asked for keep the values that they came with."""
        values = self._values | {name: given.value() for name, given in self._inputs.items()}
        return {"kind": self._kind.value} | {name: value for name, value in values.items() if name not in _ASSIGNED}

    def _kind_changed(self, event: Any) -> None:
        self._values = self.spec()
        if self._inputs and self._values["category"] == KINDS[event.old].default_category:
            del self._values["category"]
        self._build()

    def _build(self) -> None:
        kind = KINDS[self._kind.value]
        fields = kind.fields()
        rule, _ = Rule.drafted(
            {key: value for key, value in self._values.items() if key in fields} | {"kind": kind.kind}
        )
        self._values, self._inputs = {name: getattr(rule, name) for name in fields}, {}
        self._help.draw(
            el("p.soft", kind.help().partition("\n\n")[0].replace("`", "")) if kind.kind != "expression" else None
        )
        own = [name for name in fields if name not in Rule.fields() and (name not in _RARE or self._values[name])]
        rest = [name for name in fields if name not in (*_FIRST, *own, *_LAST, *_ASSIGNED)]
        rest.sort(key=lambda name: name not in _RARE)

        def show_rest() -> None:
            more.visible = False
            self._fields.extend([self._input(name) for name in rest])

        link = button(".link", "More columns, thresholds, groups, partitions…", send={"action": "more"})
        more = Markup({"more": show_rest}, link, margin=(2, 0, 6, 0))
        first = [self._input(name) for name in (*(_FIRST if kind.kind == "expression" else ()), *own)]
        first += [self._input(name) for name in (*(() if kind.kind == "expression" else _FIRST), "where")]
        last = pn.Row(
            self._input("severity"),
            self._input("active"),
            sizing_mode="stretch_width",
            styles={"align-items": "center"},
        )
        self._fields[:] = [*first, last, more]
        if "table" in self._inputs:
            self._inputs["table"].view.param.watch(self._offer_their_columns, "value")
        self._changed()

    def _offers(self) -> forms.Offers:
        tables, other = self._tables(), str(self.spec().get("table") or "")
        theirs = next((columns for name, columns in tables.items() if other and same_table(name, other)), [])
        return forms.Offers([column.name for column in self._columns], list(tables), self._completions, theirs)

    def _input(self, name: str) -> Any:
        self._inputs[name] = forms.input_for(
            KINDS[self._kind.value].fields()[name], self._values[name], self._offers(), self._changed
        )
        return self._inputs[name].view

    def _offer_their_columns(self, *_: object) -> None:
        for name, setting in KINDS[self._kind.value].fields().items():
            if isinstance(setting, TheirColumn | TheirColumns):
                self._values[name], old = setting.default, self._inputs[name].view
                self._fields[self._fields.index(old)] = self._input(name)
        self._changed()

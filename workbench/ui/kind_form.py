"""Dialogs' forms for things that are declared as kinds, such as connections, alerts and schedules."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.kinds import Field, Kind
from workbench.ui import forms
from workbench.ui.dialogs import words
from workbench.ui.markup import Markup


def fields_form(
    shown: Kind,
    keys: Sequence[str] = (),
    instead: Mapping[str, Field] | None = None,
    changed: Callable[..., object] = lambda _: None,
) -> tuple[list[Any], Callable[[], dict[str, Any]]]:
    """Its widgets, and what gives their values."""
    fields = shown.fields() | dict(instead or {})
    inputs = {key: forms.input_for(fields[key], getattr(shown, key), forms.Offers(), changed) for key in keys or fields}
    return [given.view for given in inputs.values()], lambda: {key: given.value() for key, given in inputs.items()}


class KindForm:
    """A name, a choice of kind, and that kind's settings."""

    def __init__(self, kinds: Mapping[str, type[Kind]], name: str, spec: object, usual: str) -> None:
        self._kinds, self._given = kinds, dict(spec) if isinstance(spec, Mapping) else {}
        chosen = str(self._given.pop("kind", "")).lower()
        self._name = forms.text_input("Name", name, disabled=bool(name))
        titles = {kind.title: key for key, kind in kinds.items()}
        self._kind = pmui.Select(
            label="Kind", options=titles, value=chosen if chosen in kinds else usual, **forms.SMALL
        )
        self._kind.param.watch(self._show_fields, "value")
        self._fields, self.answer = pn.Column(sizing_mode="stretch_width"), Markup(sizing_mode="stretch_width")
        top = pn.Row(self._name, self._kind, sizing_mode="stretch_width", styles={"gap": "8px"})
        self.views = [top, self._fields, self.answer]
        self._show_fields()

    def _show_fields(self, *_: object) -> None:
        (shown := self._kinds[self.kind]()).fill(self._given)
        views, self._values = fields_form(shown, changed=lambda _: self.answer.draw())
        self._fields[:] = [words(shown.help()), *views]
        self.answer.draw()

    @property
    def name(self) -> str:
        return str(self._name.value_input).strip()

    @property
    def kind(self) -> str:
        return str(self._kind.value)

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self._values().items() if value}

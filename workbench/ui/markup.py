"""Lists, cards and banners. They are built as a tree and drawn as text nodes, so nothing in them is ever HTML."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import param

from workbench.ui.components import Component, Handler, web

Node = dict[str, Any]
Child = Node | str | None | Iterable["Child"]


def el(selector: str, *children: Child, **attributes: object) -> Node:
    """`el("span.chip.error", "text", title=...)`. An underscore in an attribute's name stands for a hyphen."""
    given = {key.replace("_", "-"): value for key, value in attributes.items() if value is not None}
    return {"selector": selector, "attributes": given, "children": _flat(children)}


def _flat(children: Iterable[Child]) -> list[Node | str]:
    flat: list[Node | str] = []
    for child in children:
        if isinstance(child, dict | str):
            flat.append(child)
        elif child is not None:
            flat += _flat(child)
    return flat


def button(selector: str, *children: Child, send: Node, **attributes: object) -> Node:
    """`send` is `{"action": name, ...}`."""
    return el(f"button{selector}", *children, type="button", **attributes) | {"send": send}


def icon(name: str) -> Node:
    return {"icon": name}


def icon_button(name: str, label: str, **send: object) -> Node:
    return button(".icon", icon(name), send=send, title=label, aria_label=label)


def banner(level: str, text: str, *actions: Child) -> Node:
    role = "alert" if level == "error" else "status"
    return el(f".banner.{level}", icon(level), el("span.text", text), el("span.actions", actions), role=role)


class Markup(Component):
    content = param.String("[]", doc="The nodes as JSON, which Bokeh sends far sooner than nested lists.")

    _esm = web("dom.js", "markup.js")
    _stylesheets = [web("base.css", "markup.css")]

    def __init__(self, handlers: Mapping[str, Handler] | None = None, nodes: Child = None, **params: Any) -> None:
        super().__init__(handlers, **params)
        self.draw(nodes)

    def draw(self, *children: Child) -> None:
        self.content = json.dumps(_flat(children))

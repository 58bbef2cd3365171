"""Lists, cards and banners. Their tree is drawn as text nodes, so nothing in them is ever HTML."""

import json
from collections.abc import Mapping
from typing import Any

import param

from workbench.reports.nodes import Child, Node, button, el, flat, styles
from workbench.ui.components import Component, Handler, web


def icon(name: str) -> Node:
    return {"icon": name}


def icon_button(name: str, label: str, /, **send: object) -> Node:
    return button(".icon", icon(name), send=send, title=label, aria_label=label)


def banner(level: str, text: str, *actions: Child) -> Node:
    role = "alert" if level == "error" else "status"
    return el(f".banner.{level}", icon(level), el("span.text", text), el("span.actions", actions), role=role)


class Markup(Component):
    content = param.String("[]", doc="The nodes as JSON, which Bokeh sends far sooner than nested lists.")

    _esm = web("dom.js", "markup.js")
    _stylesheets = [styles("base.css", "profile.css"), web("markup.css")]

    def __init__(self, handlers: Mapping[str, Handler] | None = None, nodes: Child = None, **params: Any) -> None:
        super().__init__(handlers, **params)
        self.draw(nodes)

    def draw(self, *children: Child) -> None:
        self.content = json.dumps(flat(children))

"""A piece of a page as a tree, in which users' text is only ever text. The app draws it, and a report writes it."""

from collections.abc import Iterable
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

Node = dict[str, Any]
Child = Node | str | None | Iterable["Child"]


def el(selector: str, *children: Child, **attributes: object) -> Node:
    """`el("span.chip.error", "text", title=...)`. An underscore in an attribute's name stands for a hyphen."""
    given = {key.replace("_", "-"): value for key, value in attributes.items() if value is not None}
    return {"selector": selector, "attributes": given, "children": flat(children)}


def flat(children: Iterable[Child]) -> list[Node | str]:
    found: list[Node | str] = []
    for child in children:
        if isinstance(child, dict | str):
            found.append(child)
        elif child is not None:
            found += flat(child)
    return found


def button(selector: str, *children: Child, send: Node, **attributes: object) -> Node:
    """`send` is `{"action": name, ...}`."""
    return el(f"button{selector}", *children, type="button", **attributes) | {"send": send}


@cache
def styles(*names: str) -> str:
    return "\n".join((Path(__file__).parent / "styles" / name).read_text(encoding="utf-8") for name in names)


def to_html(*children: Child) -> str:
    """Nothing answers a button here, so it is written as a span."""
    return "".join(escape(node) if isinstance(node, str) else _element(node) for node in flat(children))


def _element(node: Node) -> str:
    tag, *classes = node["selector"].split(".")
    given = {"class": " ".join("at-error" if name == "error" else name for name in classes)} | node["attributes"]
    if tag == "button":
        tag, given = "span", {key: value for key, value in given.items() if key != "type"}
    attributes = "".join(f' {key}="{escape(str(value))}"' for key, value in given.items() if value or key != "class")
    rest = "" if tag == "input" else f"{to_html(node['children'])}</{tag or 'div'}>"
    return f"<{tag or 'div'}{attributes}>{rest}"

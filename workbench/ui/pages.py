"""What the pages beside the tables and the workflows have in common."""

from collections.abc import Iterable

import panel as pn

from workbench.reports.nodes import Child, el
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog
from workbench.ui.forms import SCROLLS
from workbench.ui.markup import Markup


class SidePage:
    """It is made when it is first opened, and `refresh` is called every few seconds while it is shown."""

    def __init__(self, dialog: Dialog, handlers: dict[str, Handler]) -> None:
        self.dialog, self.state, self.home, self.tasks = dialog, dialog.state, dialog.state.home, dialog.state.tasks
        self.handlers: dict[str, Handler] = {"table": self.state.open, **handlers}
        self.body = self.markup()
        self.view = pn.Column(self.body, sizing_mode="stretch_both", styles=SCROLLS, margin=(10, 14, 12, 14))

    def markup(self) -> Markup:
        return Markup(self.handlers, sizing_mode="stretch_width", styles={"flex": "none"})

    async def refresh(self) -> None:
        raise NotImplementedError


def listed(head: Iterable[str], rows: Iterable[Iterable[Child]], empty: str = "") -> Child:
    lines = [el("tr", (el("td", cell) for cell in row)) for row in rows]
    if not lines:
        return el(".empty", empty) if empty else None
    return el("table.changes", el("tr", (el("th", text) for text in head)), lines, style="margin:10px 0")


def at_right(*buttons: Child) -> Child:
    return el(".row", el(".grow"), buttons)

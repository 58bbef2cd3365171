"""Reviewing clusters of spellings, and saving those that are accepted in their step."""

from functools import partial

import panel_material_ui as pmui

from workbench.core.errors import FlowError
from workbench.core.words import counted
from workbench.flows.clusters import Cluster, clusters
from workbench.reports.nodes import Node, button, el
from workbench.ui import forms
from workbench.ui.dialogs import Dialog
from workbench.ui.markup import Markup, icon
from workbench.ui.tasks import soon
from workbench.ui.workflows.state import Editing
from workbench.workspace import running

SHOWN = 200
_METHODS = {
    "Fingerprint: case, accents, punctuation, order of words": 0,
    "Also one edit apart": 1,
    "Also two edits apart": 2,
}


class ClusterReview:
    def __init__(self, state: Editing, dialog: Dialog) -> None:
        self._state, self._dialog, self._step = state, dialog, state.step
        self._clusters: list[Cluster] = []
        self._accepted: dict[int, int] = {}
        """For each cluster that is to be merged, the place of the spelling to keep."""
        self._method = pmui.Select(label="Cluster by", options=_METHODS, value=0, **forms.SMALL)
        self._method.param.watch(lambda _: soon(self._find), "value")
        self._list = Markup({"keep": self._keep, "all": self._keep_all}, sizing_mode="stretch_width")
        dialog.ask(
            "Review the clusters", self._method, self._list, confirm="Merge the ticked", action=self._save, wide=True
        )
        soon(self._find)

    async def _find(self) -> None:
        state = self._state
        with state.tasks.reporting(self._dialog.complain):
            await state.flush()
            if not ((node := state.node) and node.input and (columns := getattr(node.step, "columns", []))):
                raise FlowError("Choose the step's input and its columns first.")
            rows = partial(running.preview, state.workflow, str(node.input), workspace=state.home)
            found = await state.tasks.run(
                "Clustering", lambda: clusters(rows().table, columns, self._method.value), "dialog"
            )
            merged = getattr(node.step, "mapping", {})
            self._clusters, self._accepted = [c for c in found if sum(text not in merged for text, _ in c) > 1], {}
            self._draw()

    def _keep(self, cluster: int, spelling: int | None) -> None:
        self._accepted.pop(cluster, None)
        self._accepted |= {} if spelling is None else {cluster: spelling}
        self._draw()

    def _keep_all(self) -> None:
        self._accepted = dict.fromkeys(range(len(self._clusters[:SHOWN])), 0) | self._accepted
        self._draw()

    def _draw(self) -> None:
        more = f" These are the {SHOWN} largest: merge some to see more." * (len(self._clusters) > SHOWN)
        about = f"{counted(len(self._clusters), 'cluster')}. Tick those to merge, or click the spelling to keep.{more}"
        head = el(".row", el("span.soft.grow", about), button(".link", "Tick all", send={"action": "all"}))
        lines = el("table.changes", (self._line(n, cluster) for n, cluster in enumerate(self._clusters[:SHOWN])))
        self._list.draw([head, el(".listed", lines)] if self._clusters else el(".empty", "There is no cluster left."))

    def _line(self, number: int, cluster: Cluster) -> Node:
        kept, send = self._accepted.get(number), {"action": "keep", "cluster": number}
        tick = button(
            ".tick", icon("valid"), send=send | {"spelling": 0 if kept is None else None}, role="checkbox",
            aria_checked=str(kept is not None).lower(), aria_label=f"Merge {cluster[0][0]}",
        )  # fmt: skip
        spellings = (
            button(
                ".primary" if n == kept else ".plain",
                f"“{text}” {cells:,}",
                send=send | {"spelling": n},
                style="white-space:pre-wrap",
            )
            for n, (text, cells) in enumerate(cluster)
        )
        return el("tr", el("td", tick, style="width:30px"), el("td", el(".row.wrap", spellings)))

    async def _save(self) -> None:
        pairs = ((self._clusters[number], kept) for number, kept in self._accepted.items())
        new = {text: cluster[kept][0] for cluster, kept in pairs for text, _ in cluster}
        old = getattr(self._state.validation.graph[self._step].step, "mapping", {})
        mapping = {text: new.get(kept, kept) for text, kept in old.items()} | new
        await self._state.change(self._step, {"mapping": {a: b for a, b in mapping.items() if a != b} or None})

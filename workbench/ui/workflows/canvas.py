"""The graph. A click selects a step, and a line drawn between two reconnects them."""

from functools import partial
from typing import Any

import panel as pn
from panel_reactflow import NodeType, ReactFlow

from workbench.flows import editing
from workbench.flows.graph import Graph, Node, Outlet
from workbench.flows.step import NamedSteps, StepName, StepNames
from workbench.ui.components import web
from workbench.ui.tasks import soon
from workbench.ui.workflows.state import Editing

ACROSS, DOWN, LABEL = 145, 70, 45
Drawn = dict[str, Any]


class Canvas:
    def __init__(self, state: Editing) -> None:
        self._state, self._shape, self._selected_there = state, object(), ""
        self.view = pn.Column(height=215, sizing_mode="stretch_width", margin=(8, 0, 0, 0))
        state.param.watch(self._draw, ["validation", "selected"])

    def _draw(self, *_: object) -> None:
        validation = self._state.validation
        if validation is None or validation.graph is None:
            self._shape = None
            self.view.clear()
            return
        graph, levels = (
            validation.graph,
            {p.step: p.level for p in sorted(validation.problems, key=lambda p: p.level)[::-1]},
        )
        places, types = _places(graph), {node.name: _type(node) for node in graph.order}
        nodes = [
            self._node(node, places[node.name], types[node.name], levels.get(node.name, "")) for node in graph.order
        ]
        edges = [edge for node in graph.order for edge in _edges(node)]
        # It fits its view, and takes a selection, only when it is made.
        if (shape := (places, types)) != self._shape or self._state.step != self._selected_there:
            self._shape, self._selected_there = shape, self._state.step
            self.view.height = min(150 + max((y for _, y in places.values()), default=0) * 4 // 5, 320)
            self._flow = flow = ReactFlow(
                nodes=nodes, edges=edges, node_types={kind.type: kind for kind in types.values()},
                display_side_bar=False, enable_delete=False, enable_multiselect=False, editor_mode="node",
                default_node_editor=_no_editor, default_edge_editor=_no_editor, min_zoom=0.3, max_zoom=1.1,
                stylesheets=[web("canvas.css")], sizing_mode="stretch_both", margin=0,
            )  # fmt: skip
            flow.on("selection_changed", self._selected)
            flow.on("edge_added", self._connected)
            self.view[:] = [flow]
        else:
            self._flow.param.update(nodes=nodes, edges=edges)

    def _node(self, node: Node, place: tuple[int, int], kind: NodeType, level: str) -> Drawn:
        off = node.disabled or self._state.validation.steps[node.name].off
        classes = ["step", f"has-{level}" * bool(level), "off" * off, "chosen" * (node.name == self._state.step)]
        return {
            "id": node.name,
            "type": kind.type,
            "label": f"{node.name}\n{node.step.title if node.step else '?'}",
            "position": {"x": place[0], "y": place[1]},
            "className": " ".join(filter(None, classes)),
            "draggable": False,
            "selected": node.name == self._state.step,
            "data": {},
        }

    def _selected(self, event: Drawn) -> None:
        if (chosen := event.get("nodes")) and chosen[0] != self._selected_there:  # it says so again at each redraw
            self._selected_there = chosen[0]
            soon(partial(self._state.select, chosen[0]))

    def _connected(self, event: Drawn) -> None:
        edge = event["edge"]
        outlet = Outlet(edge["source"], "" if edge.get("sourceHandle") == "rows out" else edge["sourceHandle"][7:])
        change = partial(
            editing.connected,
            outlet=str(outlet),
            name=edge["target"],
            as_other=edge.get("targetHandle") == "other input",
        )
        soon(partial(self._state.edit, change))
        soon(self._draw)


def _no_editor(*_: object, **__: object) -> None:
    """A step's form is beside the graph."""


def _type(node: Node) -> NodeType:
    fields = node.step.fields().values() if node.step else ()
    has_other = any(isinstance(field, StepName | StepNames | NamedSteps) for field in fields)
    inputs = ["input"] * node.takes_input + ["other input"] * has_other
    outputs = [_handle(outlet) for outlet in node.outlets]
    return NodeType(type="-".join([*inputs, *outputs]).replace(" ", "_"), inputs=[*inputs], outputs=[*outputs])


def _handle(outlet: Outlet) -> str:
    return f"branch {outlet.branch}" if outlet.branch else "rows out"


def _edges(node: Node) -> list[Drawn]:
    given = [*([("input", node.input)] if node.input else []), *(("other input", o) for o in node.others.values())]
    return [
        {"id": f"{outlet} > {node.name}.{handle}", "source": outlet.step, "sourceHandle": _handle(outlet),
         "target": node.name, "targetHandle": handle, "label": outlet.branch or None, "data": {}}
        for handle, outlet in dict.fromkeys(given)
    ]  # fmt: skip


def _places(graph: Graph) -> dict[str, tuple[int, int]]:
    """Each step is right of all that feed it, and in its input's lane if that is free."""
    depths: dict[str, int] = {}
    for node in graph.order:
        depths[node.name] = max((depths.get(outlet.step, -1) + 1 for outlet in node.inputs), default=0)
    for node in graph.order:  # a lookup table stands just before its reader
        readers = [reader.name for outlet in node.outlets for reader in graph.readers(outlet)]
        if not node.inputs and readers:
            depths[node.name] = max(min(depths[name] for name in readers) - 1, 0)
    places: dict[str, tuple[int, int]] = {}
    mains = {node.input.step for node in graph.order if node.input}

    def turn(node: Node) -> tuple[int, bool, int]:
        branch = graph[node.input.step].outlets.index(node.input) if node.input else 0
        return depths[node.name], not node.inputs and node.name not in mains, branch

    for node in sorted(graph.order, key=turn):
        lane = places[node.input.step][1] if node.input and node.input.step in places else 0
        while (depths[node.name], lane) in places.values():
            lane += 1
        places[node.name] = depths[node.name], lane
    splits = {depths[node.name] for node in graph.order if node.branches}  # their lines need room for a label
    return {
        name: (depth * ACROSS + LABEL * sum(split < depth for split in splits), lane * DOWN)
        for name, (depth, lane) in places.items()
    }

"""Which step feeds which, and all that is wrong with a workflow whatever its columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import workbench.flows.steps  # noqa: F401 (it registers the kinds)
from workbench.core.errors import FlowError, suggestion
from workbench.core.words import listing
from workbench.flows.parameters import filled_in
from workbench.flows.step import Step
from workbench.flows.workflow import Spec, Workflow, is_disabled, own_settings


@dataclass(frozen=True)
class Fix:
    label: str
    changes: Mapping[str, Any]
    """New values for some keys of the step."""


@dataclass(frozen=True)
class Fault:
    step: str
    """Empty if it is the whole workflow's."""
    level: str
    message: str
    fixes: tuple[Fix, ...] = ()

    def spec(self) -> dict[str, Any]:
        return {"step": self.step, "level": self.level, "message": self.message}


class Outlet(NamedTuple):
    step: str
    branch: str = ""

    def __str__(self) -> str:
        return self.step + f".{self.branch}" * bool(self.branch)


@dataclass
class Node:
    name: str
    spec: Spec
    step: Step | None = None
    """With the parameters filled in. None if its kind is not known."""
    disabled: bool = False
    input: Outlet | None = None
    others: dict[str, Outlet] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    @property
    def takes_input(self) -> bool:
        return self.step is None or self.step.takes_input

    @property
    def branches(self) -> list[str]:
        return self.step.outputs() if self.step else []

    @property
    def outlets(self) -> list[Outlet]:
        return [Outlet(self.name, branch) for branch in self.branches or [""]]

    @property
    def inputs(self) -> list[Outlet]:
        return [*([self.input] if self.input else []), *([] if self.disabled else self.others.values())]

    def error(self, message: str, *fixes: Fix) -> None:
        self.faults.append(Fault(self.name, "error", message, fixes))


class Graph:
    def __init__(self, workflow: Workflow, parameters: Mapping[str, str]) -> None:
        self.nodes = [_node(spec, parameters) for spec in workflow.steps]
        self._named: dict[str, Node] = {}
        for node in self.nodes:
            if self._named.setdefault(node.name.lower(), node) is not node:
                node.error("Another step has this name. Give each its own.")
        for above, node in zip([None, *self.nodes], self.nodes, strict=False):
            self._connect(node, above)
        self.order = self._sorted()
        """Each step after those that feed it."""

    def __getitem__(self, name: str) -> Node:
        if found := self._named.get(name.strip().lower()):
            return found
        names = (node.name for node in self.nodes)
        raise FlowError(f"There is no step {name}.{suggestion(name, names, listed='The steps are')}")

    def readers(self, outlet: Outlet) -> list[Node]:
        """A step that reads it twice is there twice."""
        return [node for node in self.nodes for given in node.inputs if given == outlet]

    def above(self, names: Iterable[str]) -> list[Node]:
        """These steps and all that feed them, in order."""
        wanted, waiting = set[str](), list(names)
        while waiting:
            if (node := self[waiting.pop()]).name not in wanted:
                wanted.add(node.name)
                waiting += [outlet.step for outlet in node.inputs]
        return [node for node in self.order if node.name in wanted]

    def _connect(self, node: Node, above: Node | None) -> None:
        given = str(node.spec.get("input") or "").strip()
        if not node.takes_input:
            if given:
                node.error("It reads its own rows, so it takes no input.", Fix("Take the input off", {"input": None}))
        elif given or above:
            node.input = self._outlet(node, given or (above.name if above else ""), is_main=True)
        else:
            node.error("It has no input. Put a source above it.")
        outlets = {str(outlet).lower() for other in self.nodes if other is not node for outlet in other.outlets}
        for alias, name in node.step.other_inputs(outlets).items() if node.step else ():
            if outlet := self._outlet(node, name, is_main=False):
                node.others[alias] = outlet

    def _outlet(self, node: Node, given: str, *, is_main: bool) -> Outlet | None:
        name, _, branch = given.strip().partition(".")
        try:
            source = self[name]
        except FlowError as error:
            earlier = self.nodes[: [other is node for other in self.nodes].index(True)]
            choices, problem = earlier[-1].outlets if earlier else [], str(error)
        else:
            choices = source.outlets
            if found := [outlet for outlet in choices if outlet.branch.lower() == branch.lower()]:
                return found[0]
            if source.step is None:
                return choices[0]
            what = f"has no branch {branch}" if branch else "has branches"
            problem = f"{source.name} {what}. Read {listing(list(map(str, choices)), 'or')}."
        node.error(problem, *(Fix(f"Read {outlet}", {"input": str(outlet)}) for outlet in choices if is_main))
        return None

    def _sorted(self) -> list[Node]:
        feeds = {node.name: [outlet.step for outlet in node.inputs] for node in self._named.values()}
        while True:
            try:
                TopologicalSorter(feeds).prepare()
                break
            except CycleError as error:
                for name in (cycle := error.args[1])[1:]:
                    self[name].error(f"It is in a cycle: {' → '.join(cycle)}. Give one of these another input.")
                    feeds[name] = []
        done: dict[str, Node] = {}

        def visit(name: str) -> None:
            for feeder in () if name in done else feeds[name]:
                visit(feeder)
            done.setdefault(name, self[name])

        for name in feeds:  # as written, where the inputs allow it
            visit(name)
        return list(done.values())


def _node(spec: Spec, parameters: Mapping[str, str]) -> Node:
    node = Node(spec["name"], spec)
    for message in _drafted(node, parameters):
        node.error(message)
    return node


def _drafted(node: Node, parameters: Mapping[str, str]) -> Iterator[str]:
    if not re.fullmatch(r"\w[\w -]{0,99}", node.name):
        yield "A step's name has up to 100 letters, digits, spaces, _ and -."
    try:
        node.disabled = is_disabled(node.spec)
    except ValueError as error:
        yield f"disabled {error}"
    settings = own_settings(node.spec)
    try:
        settings = filled_in(settings, parameters)
    except FlowError as error:
        yield str(error)
    try:
        node.step, problems = Step.drafted(settings)
        yield from (problem.message for problem in problems)
    except FlowError as error:
        yield str(error)

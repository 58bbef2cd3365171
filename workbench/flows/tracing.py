"""Follows one rule through a workflow, to name the step that brings its failures in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core import specs
from workbench.core.clock import Clock
from workbench.core.errors import FlowError, RuleError, UntrustedError, suggestion
from workbench.core.table import Tables
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.graph import Node, Outlet
from workbench.flows.steps.checks import Check, read_for
from workbench.flows.walk import Done, Walk
from workbench.flows.work import Setting, Work
from workbench.flows.workflow import Workflow
from workbench.rules.check import run_rules
from workbench.rules.files import RuleSet
from workbench.rules.result import Result
from workbench.rules.triage import news
from workbench.sources.row_sets import bitmap, numbers, union

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Stop:
    """The rule after one step, or one of its branches."""

    step: str
    rows: int
    failed: int | None = None
    """None where it cannot be evaluated."""
    waived: int = 0
    brought_in: int = 0
    """Failures that the step's inputs did not have."""
    why_not: str = ""
    result: Result | None = field(default=None, repr=False, compare=False)
    new_rows: FrozenBitMap | None = field(default=None, repr=False, compare=False)
    """Those that it brought in, if rows can be followed through the step."""

    def spec(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("step", "rows", "failed", "waived", "brought_in", "why_not")}


@dataclass(frozen=True, repr=False)
class Trace:
    rule_id: str
    stops: list[Stop]

    @property
    def steps(self) -> list[str]:
        """Those that bring failures in, the one with the most first."""
        return [stop.step for stop in sorted(self.stops, key=lambda stop: -stop.brought_in) if stop.brought_in]

    def headline(self) -> str:
        brought = {stop.step: stop.brought_in for stop in self.stops}
        if not self.steps:
            return f"{self.rule_id} fails at no step."
        return f"The failures of {self.rule_id} come in at {listing([f'{s} ({brought[s]:,})' for s in self.steps])}."

    def to_dict(self) -> dict[str, Any]:
        return {"rule_id": self.rule_id, "brought_in_by": self.steps, "steps": [stop.spec() for stop in self.stops]}

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([stop.spec() for stop in self.stops]).astype({"failed": "Int64"})

    def __repr__(self) -> str:
        lines = (
            f"{stop.step}: "
            + (stop.why_not if stop.failed is None else f"{stop.failed:,} of {counted(stop.rows, 'row')}")
            for stop in self.stops
        )
        return "\n".join([self.headline(), *lines])


def trace(workflow: Workflow, setting: Setting, rule_id: str, kept: dict[str, Any] | None = None) -> Trace:
    """Nothing is written. `kept` holds the steps that previews have worked out already."""
    walk = Walk(workflow, replace(setting, stored=True), kept)
    checking, given = _rule_in(walk, rule_id)
    line = _line_of(walk, checking)
    nodes = walk.graph.above([node.name for node in line])
    if kept is None:
        walk.setting = replace(walk.setting, wants=_Wanted(nodes, walk.rules, given), skims=True)
    for done in walk.steps(nodes):
        if done.untrusted:
            raise UntrustedError(done.node.name)
        if done.errors and done.node in walk.graph.above([checking.name]):
            raise FlowError(f"{done.node.name}: {done.errors[0]}")
    at_check = walk.done[checking.name]
    if not at_check.made:
        raise FlowError(f"{checking.name} gives no rows: it is disabled, or a step above it is.")
    follower = _Follower(walk, at_check, given, {node.name for node in line})
    return Trace(given.rules[0].id, [stop for node in line for stop in follower.stops(walk.done[node.name])])


def _rule_in(walk: Walk, rule_id: str) -> tuple[Node, RuleSet]:
    for name, given in walk.rules.items():
        for rule in given.rules:
            if rule.id.lower() == rule_id.strip().lower() and not walk.graph[name].disabled:
                return walk.graph[name], replace(given, rules=[rule.copy(active=True, message="")])
    hint = suggestion(rule_id, [rule.id for given in walk.rules.values() for rule in given.rules], listed="The IDs are")
    faults = (f" {node.name}: {node.faults[0].message}" for node in walk.graph.order if node.faults)
    raise FlowError(f"No step checks a rule with the ID {rule_id}.{hint}{next(faults, '')}")


def _feeders(node: Node) -> list[Outlet]:
    """Those whose rows go on through it. A check only looks things up in its other inputs."""
    return node.inputs[:1] * bool(node.input) if isinstance(node.step, Check) else node.inputs


def _line_of(walk: Walk, checking: Node) -> list[Node]:
    """The steps that the checked rows come through, and those that they go on to."""
    above, below = {checking.name}, {checking.name}
    for node in reversed(walk.graph.order):
        above |= {outlet.step for outlet in _feeders(node) if node.name in above}
    for node in walk.graph.order:
        below |= {node.name for outlet in _feeders(node) if outlet.step in below}
    return [node for node in walk.graph.order if node.name in above | below]


class _Wanted:
    """Whether a source's column can matter: most of a wide table need never be read."""

    def __init__(self, nodes: list[Node], rules: dict[str, RuleSet], traced: RuleSet) -> None:
        checked = [rule for node in nodes for rule in rules.get(node.name, RuleSet()).rules]
        self._every = any(
            not node.step or node.step.reads_whole_rows or node.spec.get("rule") for node in nodes
        ) or any(rule.reads_whole_rows for rule in checked)
        sets = [given.spec() for given in (traced, *rules.values())]
        self._words = set(_words(specs.dumps([[node.step.spec() for node in nodes if node.step], sets])))

    def __call__(self, column: str) -> bool:
        """A join adds a suffix to a name, so it is enough that its words begin some that are written."""
        return self._every or all(any(known.startswith(word) for known in self._words) for word in _words(column))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


class _Follower:
    def __init__(self, walk: Walk, at_check: Done, given: RuleSet, line: set[str]) -> None:
        self._walk, self._given, self._line = walk, given, line
        self._checked = at_check.made[""]
        self._above = {node.name for node in walk.graph.above([at_check.node.name])}
        self._tables: Tables = at_check.work.tables(self._checked.table)
        self._found: dict[str, Stop] = {}
        stored = (t.name for done in walk.done.values() if done.node.name in line for t in done.work.read)
        keys = (walk.setting.home.rules_for(name).declared.key for name in stored if walk.setting.home.has(name))
        self._key = given.declared.key or next(filter(None, keys), ())

    def stops(self, done: Done) -> Iterator[Stop]:
        feeders = [self._found.get(str(outlet)) for outlet in _feeders(done.node) if outlet.step in self._line]
        inputs = [stop for stop in feeders if stop and stop.result]
        for branch, data in done.made.items() if not done.errors else ():
            name, result = str(Outlet(done.node.name, branch)), self._evaluated(data, done)
            if broken := next((outcome for outcome in result.outcomes if not outcome.ran), None):
                stop = Stop(name, data.table.rows, why_not=re.split(r"(?<=\.) |\n", broken.message)[0])
            else:
                failed = _failed(result)
                rows = _brought_in(result, inputs, done.work, self._key) if failed else FrozenBitMap()
                more = max(failed - sum(stop.failed or 0 for stop in inputs), 0) if rows is None else len(rows)
                stop = Stop(name, data.table.rows, failed, result.waived_rows, more, "", result, rows)
            self._found[name] = stop
            yield stop

    def _evaluated(self, data: Data, done: Done) -> Result:
        """Under the names that the rule's columns have at that step."""
        table, own = data.table if done.work.check is None else done.work.check.table, self._checked
        if done.node.name in self._above:
            names = {new.lower(): old for old, new in own.former.items() if table.find(old) and not table.find(new)}
        else:
            names = {old: new for old, new in data.former.items() if own.table.find(old) and not table.find(old)}
        given = replace(self._given, rules=[self._given.rules[0].renamed(names)])
        clock = Clock(given.timezone or self._walk.setting.clock.timezone, self._walk.setting.clock.now)
        return run_rules(read_for(given, table), given, self._tables, clock)


def _failed(result: Result) -> int:
    return result.failed_rows if result.outcomes[0].rule.level == "row" else sum(o.failed for o in result.outcomes)


def _brought_in(result: Result, inputs: list[Stop], work: Work, key: tuple[str, ...]) -> FrozenBitMap | None:
    """By their places if the step goes row for row, or else by the key. None if only counts can be compared."""
    before = [stop.result for stop in inputs if stop.result]
    if result.outcomes[0].rule.level != "row":
        return None
    if not any(own.failing for own in before):
        return result.failing
    if len(before) == 1 and work.row_for_row and before[0].table.rows == result.table.rows:
        return result.failing - before[0].failing
    try:
        ours, *theirs = (_marks(own, key) for own in (result, *before))
    except RuleError:
        return None
    return bitmap(numbers(result.failing)[~np.isin(ours, np.concatenate(theirs))])


def _marks(result: Result, key: tuple[str, ...]) -> np.ndarray[Any, Any]:
    whole = replace(result.outcomes[0], failing=union(outcome.failing for outcome in result.outcomes))
    found = news.marks_of(replace(result, outcomes=(whole,), declared=replace(result.declared, key=key)))
    if not found:
        raise RuleError("There are too many to follow.")
    return found[news.series_of(whole)]

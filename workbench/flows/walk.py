"""Does a workflow's steps one after another. A validation, a preview and a run differ only in their setting."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from workbench.connections.registry import Place
from workbench.core import specs
from workbench.core.clock import Clock
from workbench.core.errors import CancelledError, FlowError, UntrustedError, WorkbenchError, suggestion
from workbench.core.jobs import part_of_job
from workbench.core.kinds import is_number
from workbench.core.table import VIOLATIONS
from workbench.core.words import listing
from workbench.flows.data import Data
from workbench.flows.graph import Fault, Graph, Node, Outlet
from workbench.flows.parameters import is_plain_number
from workbench.flows.step import Step
from workbench.flows.steps.checks import Check
from workbench.flows.steps.reading import UnknownColumnsError
from workbench.flows.work import Home, Setting, Work
from workbench.flows.workflow import Workflow
from workbench.rules.files import RuleSet, assign_ids
from workbench.sources.read import is_url

_HAS_ERROR = re.compile(r"(?i)\bhasError\(\s*'([^'\\]*)'\s*\)")


@dataclass
class Done:
    """What came of one step."""

    node: Node
    work: Work
    made: dict[str, Data] = field(default_factory=dict)
    """By branch. It is empty if the step was off, or if what it gives is not known."""
    faults: list[Fault] = field(default_factory=list)
    off: bool = False
    seconds: float = 0
    untrusted: bool = False

    def fault(self, level: str, message: str) -> None:
        self.faults.append(Fault(self.node.name, level, message))

    @property
    def errors(self) -> list[str]:
        return [fault.message for fault in self.faults if fault.level == "error"]


def setting_for(
    workflow: Workflow, home: Home, config: str, parameters: Mapping[str, object], engine: Any = None
) -> Setting:
    settings, problems = workflow.settings()
    chosen, folder = settings.configuration(config), workflow.folder
    for name in parameters.keys() - (known := settings.parameters | chosen.parameters).keys():
        raise FlowError(f"The workflow has no parameter {name}.{suggestion(name, known, listed='It has')}")
    values = known | {name: str(value) for name, value in parameters.items()}
    for name, usual in settings.parameters.items():
        if is_plain_number(usual) and not is_number(values[name]):
            raise FlowError(f"The parameter {name} is a number, such as {usual}, and {values[name]} is not.")
    return Setting(
        folder,
        Clock("UTC" if any(problem.field == "timezone" for problem in problems) else settings.timezone),
        home,
        values,
        place
        if isinstance(place := is_url(chosen.target) and home.connections.place(chosen.target), Place)
        else folder / Path(chosen.target.strip()).expanduser(),
        chosen.schema.strip(),
        settings.violations_column.strip(),
        workflow=workflow.name,
        engine=home.connections.engine(engine or chosen.engine),
    )


class Walk:
    def __init__(self, workflow: Workflow, setting: Setting, kept: dict[str, tuple[object, Done]] | None = None):
        """`kept` holds what earlier walks made, for those steps that have not changed since."""
        self.graph, self.setting, self._kept = Graph(workflow, setting.parameters), setting, kept
        self.done: dict[str, Done] = {}
        self.rules = self._rule_sets()

    def steps(self, nodes: Iterable[Node] | None = None) -> Iterator[Done]:
        chosen = self.graph.order if nodes is None else list(nodes)
        for number, node in enumerate(chosen):
            started = perf_counter()
            with part_of_job(node.name, number, len(chosen) + 1):
                self.done[node.name] = done = self._step(node)
            done.seconds = perf_counter() - started
            yield done

    def data(self, outlet: Outlet | None) -> Data | None:
        return self.done[outlet.step].made.get(outlet.branch) if outlet and outlet.step in self.done else None

    def _rule_sets(self) -> dict[str, RuleSet]:
        """An ID means one rule in the whole workflow, since tags add up."""
        found, first = dict[str, RuleSet](), dict[str, tuple[str, object]]()
        for node in self.graph.order:
            try:
                if isinstance(node.step, Check) and not node.faults:
                    found[node.name] = node.step.rule_set(Work(node.name, self.setting, None, {}))
            except WorkbenchError as error:
                node.error(str(error))
        assign_ids([rule for given in found.values() for rule in given.rules])
        for name, given in found.items():
            for rule in () if self.graph[name].disabled else given.rules:
                other, spec = first.setdefault(rule.id.lower(), (name, rule.spec()))
                if spec != rule.spec():
                    self.graph[name].error(f"{other} has another rule with the ID {rule.id}. Give each its own.")
        return found

    def _step(self, node: Node) -> Done:
        main = self.data(node.input)
        others = {alias: data for alias, outlet in node.others.items() if (data := self.data(outlet))}
        work = Work(node.name, self.setting, main, others, self.rules.get(node.name, RuleSet()))
        done = Done(node, work, faults=list(node.faults))
        if node.disabled:
            passes = main is not None and not node.branches
            off = not passes and (node.input is None or bool(node.branches) or self._off(node.input))
            return Done(node, work, {"": main} if main and passes else {}, off=off)
        if off_above := [outlet.step for outlet in node.inputs if self._off(outlet)]:
            done = Done(node, work, off=True)
            if disabled := [name for name in off_above if self.graph[name].disabled]:
                done.fault("warning", f"{listing(disabled)} is disabled and gives no rows, so this step is left out.")
            return done
        if node.step and not done.faults and all(map(self.data, node.inputs)):
            done = self._remembered(done, node.step)
        if done.errors and not done.made and main and node.step and not node.step.reshapes:
            done.made = dict.fromkeys(node.branches or [""], main)  # so that the steps below are still validated
        return done

    def _off(self, outlet: Outlet) -> bool:
        return outlet.step in self.done and self.done[outlet.step].off

    def _remembered(self, done: Done, step: Step) -> Done:
        if self._kept is None:
            self._attempt(done, step)
            return done
        node, home, work = done.node, self.setting.home, done.work
        inputs = [data.table.version for data in map(self.data, node.inputs) if data]
        key = specs.dumps([step.spec(), work.rules.spec(), inputs, work.setting.flag_name, work.setting.clock.timezone])
        key += repr((work.setting.parameters, work.setting.target, work.setting.schema))
        known, before = self._kept.get(node.name, (None, done))
        stored = (table for table in before.work.read if home.has(table.name))
        if known == key and step.kind != "source" and all(home.table(t.name) is t for t in stored):
            return replace(before, node=node)
        self._attempt(done, step)
        if not done.errors:
            self._kept[node.name] = key, done
        return done

    def _attempt(self, done: Done, step: Step) -> None:
        work, node = done.work, done.node
        unsure = next((data.unsure for data in map(self.data, node.inputs) if data and data.unsure), "")
        try:
            if not step.runs_on_spark and any(
                data and data.table.storage.engine for data in map(self.data, node.inputs)
            ):
                raise FlowError(f"{step.title} cannot run on Spark. Put it in a workflow that runs on this machine.")
            made = _fitted(step, done).run(work)
            made = made if isinstance(made, Mapping) else {"": made}
            done.made = {branch: self._shared(data, Outlet(node.name, branch)) for branch, data in made.items()}
            if work.stop and self.setting.dry and not (work.check and work.check.complete):
                raise FlowError(work.stop)
        except UnknownColumnsError:
            pass
        except CancelledError:
            raise
        except WorkbenchError as error:
            done.untrusted = isinstance(error, UntrustedError)
            done.fault(
                "warning" if unsure else "error", f"{error}" + f"\nOnly a run of {unsure} can tell." * bool(unsure)
            )

    def _shared(self, data: Data, outlet: Outlet) -> Data:
        """Worked out now, unless at most one step reads it, which then does that within its own queries."""
        passing = len(self.graph.readers(outlet)) <= 1 and self._kept is None
        return data if self.setting.dry or self.setting.skims or passing else replace(data, table=data.table.ready())


def _fitted(step: Step, done: Done) -> Step:
    """The step as it can work on the columns that it gets."""
    if (data := done.work.main) is None:
        return step
    if data.tags and not data.table.find(flag_name := done.work.setting.flag_name):
        step = step.copy(**step.renamed({flag_name.lower(): VIOLATIONS}))
    ids = {tag.outcome.rule.id.lower(): tag.outcome.rule.id for tag in data.tags}
    for asked in (name for text in step.expressions() for name in _HAS_ERROR.findall(text)):
        if ids and asked.lower() not in ids:
            hint = suggestion(asked, ids.values(), listed="Their IDs are")
            raise FlowError(f"No rule above this step has the ID {asked}.{hint}")
    listed = step.columns_listed()
    lost = [name for name in listed if not data.table.find(name)]
    gone = [name for name in step.columns_needed() if not data.table.find(name)] or lost * (lost == listed)
    if not (gone or lost):
        return step
    first = (gone or lost)[0]
    now = data.former.get(first.lower(), "")
    hint = f" A step above renames {first} to {now}." if data.table.find(now) else ""
    hint = hint or suggestion(first, data.names, listed="Its columns are")
    if gone:
        raise FlowError(f"Its input has no column {listing(gone, 'or')}.{hint}")
    rest = listing([name for name in listed if name not in lost])
    done.fault("warning", f"Its input has no column {listing(lost, 'or')}, so it works only on {rest}.{hint}")
    return step.without(lost)

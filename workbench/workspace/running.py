"""`wb.validate`, `wb.run` and `wb.preview`: a workflow, with a workspace if there is one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from workbench.connections.registry import default_folder
from workbench.core.clock import Clock
from workbench.core.errors import WorkbenchError, WorkspaceError
from workbench.core.table import Tables
from workbench.flows import run as runner
from workbench.flows import tracing, validation
from workbench.flows.graph import Fault
from workbench.flows.repairs import Repair
from workbench.flows.repairs import repairs as found_repairs
from workbench.flows.run import FAILED, Run, RunError
from workbench.flows.tracing import Trace
from workbench.flows.validation import Validation
from workbench.flows.walk import setting_for
from workbench.flows.work import Setting, View
from workbench.flows.workflow import Workflow, load_workflow
from workbench.rules.files import RuleSet
from workbench.rules.result import Result
from workbench.sources.table import Table
from workbench.targets.delivery import Delivery
from workbench.workspace import runs, views
from workbench.workspace.home import Workspace, connections_of
from workbench.workspace.names import checked_table_name, checked_workflow_name
from workbench.workspace.readable import WorkspaceTables
from workbench.workspace.store import EDITOR, LOGS, is_workspace

Place = Workspace | str | os.PathLike[str] | None
Values = Mapping[str, object] | None


class _Home:
    """The workspace as steps see it. One that is not there yet is made only to save a view in."""

    def __init__(self, place: Place) -> None:
        self._place = place if isinstance(place, Workspace) else Path(place or default_folder())
        self.again: dict[str, Any] = {}
        """How to run the workflow again, for a view's refresh."""
        self._rules_read: dict[str, str] = {}
        self.record: runs.Record | None = None
        self.connections = connections_of(place)

    @property
    def exists(self) -> bool:
        return isinstance(self._place, Workspace) or is_workspace(self._place)

    @property
    def workspace(self) -> Workspace:
        if not self.exists:
            raise WorkspaceError(f"There is no workspace at {self._place}. Give its folder with --workspace.")
        return self._made()

    def _made(self) -> Workspace:
        self._place = self._place if isinstance(self._place, Workspace) else Workspace(self._place)
        return self._place

    def has(self, name: object) -> bool:
        return self.exists and self.workspace.has(name)

    def table(self, name: str) -> Table:
        return self.workspace.table(name)

    def current(self, name: str) -> Table:
        return self.workspace.current(name)

    def rules_for(self, name: str) -> RuleSet:
        self._rules_read[name] = views.logic_of(given := self.workspace.rulebook.applying(name))
        return given

    def at_gate(self, table: str, result: Result) -> Result:
        return self.workspace.triage.at_gate(table, result)

    def saved_view(self, name: str) -> Result | None:
        return self.workspace.view_result(name) if self.has(name) else None

    def readable(self, beside: Table, *, stored: bool) -> Tables | None:
        return WorkspaceTables(self.workspace, beside, self.table if stored else self.current) if self.exists else None

    def check_view(self, name: str, workflow: str) -> None:
        checked_table_name(name)
        checked_workflow_name(workflow)
        if self.exists:
            views.check_owner(self.workspace.catalog.whole.find(name), workflow)
            if self.workspace.catalog.store.may(EDITOR):
                self.workspace.catalog.check_changeable(name)

    def delivery(self, setting: Setting, *, for_views: bool) -> Delivery:
        if for_views or self.exists:
            return Delivery(self._made().catalog.store.claims, self._made().folder / LOGS)
        return Delivery(None, setting.folder)

    @contextmanager
    def saving(
        self, saved: list[View], read: list[Table], setting: Setting, claim_id: str, completed: Callable[[], Run]
    ) -> Iterator[None]:
        if not self.exists:
            yield
            return
        home = self._made()
        with ExitStack() as stack:
            flow = self.again | {"rules": self._rules_read}
            staged = [
                stack.enter_context(views.staged_by_flow(home.rulebook, view, read, setting.workflow, flow))
                for view in saved
            ]
            with home.catalog.store.transaction() as transaction:
                for publish in staged:
                    publish(transaction)
                transaction.execute("INSERT INTO published VALUES (?)", [claim_id])
                if self.record:
                    self.record(completed(), transaction)
                yield


def _opened(
    given: Any, place: Place, config: str, parameters: Values, engine: Any = None
) -> tuple[Workflow, Setting, _Home]:
    home = _Home(place)
    is_name = isinstance(given, str) and not os.path.isfile(given) and not given.endswith((".yaml", ".yml"))  # noqa: PTH113
    if home.connections.reach and isinstance(given, str | os.PathLike):  # only the workspace's own, by name
        is_name, given = True, given if isinstance(given, str) else Path(given).stem
    workflow = home.workspace.workflows.read(given) if is_name and home.exists else load_workflow(given)
    setting = setting_for(workflow, home, config, parameters or {}, engine)
    return workflow, replace(setting, trusts=lambda code: home.exists and home.workspace.workflows.trusts(code)), home


def validate(
    workflow: Any,
    config: str = "",
    parameters: Values = None,
    *,
    workspace: Place = None,
    earlier: Iterable[Workflow] = (),
    engine: Any = None,
) -> Validation:
    """Every problem of a workflow: a file, a mapping shaped like one, or the name of one in the workspace."""
    try:
        opened, setting, _ = _opened(workflow, workspace, config, parameters, engine)
    except WorkbenchError as error:
        return Validation((Fault("", "error", str(error)),))
    return validation.validate(opened, setting, earlier)


def preview(
    workflow: Any,
    step: str,
    config: str = "",
    parameters: Values = None,
    *,
    workspace: Place = None,
    trust: bool = False,
    engine: Any = None,
) -> Result:
    """The rows that one step or branch gives, with their violations. Nothing is written."""
    return runner.preview(*_to_look_at(workflow, workspace, config, parameters, trust, engine), step).result


def _to_look_at(
    workflow: Any, place: Place, config: str, parameters: Values, trust: bool, engine: Any
) -> tuple[Workflow, Setting]:
    opened, setting, home = _opened(workflow, place, config, parameters, engine)
    if trust and home.exists:
        home.workspace.workflows.check_python(opened)
    return opened, replace(setting, trusts=lambda code: True) if trust else setting


def trace(
    workflow: Any,
    rule: str,
    config: str = "",
    parameters: Values = None,
    *,
    workspace: Place = None,
    trust: bool = False,
    engine: Any = None,
) -> Trace:
    """A rule's failures after each step at which it can be evaluated, and the steps that bring them in."""
    return tracing.trace(*_to_look_at(workflow, workspace, config, parameters, trust, engine), rule)


def trace_rule(home: Workspace, workflow: Workflow, rule: str, kept: dict[str, Any]) -> Trace:
    return tracing.trace(workflow, _opened(workflow, home, "", None)[1], rule, kept)


def preview_step(home: Workspace, workflow: Workflow, outlet: str, kept: dict[str, Any]) -> runner.Preview:
    return runner.preview(workflow, _opened(workflow, home, "", None)[1], outlet, kept)


def repairs(home: Workspace, table: str, rule_id: str) -> list[Repair]:
    """The steps that would help with one of a stored table's rules."""
    check, setting = (
        partial(home.check, stored=True, clock=Clock(), record=False),
        Setting(home.folder, Clock(), _Home(home)),
    )
    return found_repairs(check(table), rule_id, replace(setting, stored=True), check)


def run(
    workflow: Any,
    config: str = "",
    parameters: Values = None,
    *,
    workspace: Place = None,
    trust: bool = False,
    damage_staged_copy: bool = False,
    engine: Any = None,
) -> Run:
    """Runs a workflow. If the run fails it writes nothing, and raises `wb.RunError`. `trust` lets its Python run."""
    opened, setting, home = _opened(workflow, workspace, config, parameters, engine)
    if home.exists:
        home.workspace.catalog.store.needs(EDITOR, "run workflows")
        home.workspace.workflows.check_python(opened)
    if opened.path and not opened.path.exists():  # it stood for a view that was saved from the grid
        opened = home.workspace.workflows.save(opened)
    key = (home.workspace.workflows.key_of(opened.path) if home.exists else str(opened.path)) if opened.path else ""
    given = {name: str(value) for name, value in (parameters or {}).items()}
    home.again = {"file": key, "config": config, "parameters": given, "text": views.workflow_stamp(opened.path)}
    setting = replace(setting, trusts=lambda code: True) if trust else setting
    started = Run(opened.name, config.strip(), setting.clock.now.isoformat(timespec="seconds"))
    recorded = home.exists and key
    with runs.recording(home.workspace.catalog, key, started) if recorded else nullcontext() as home.record:
        ended = runner.execute(opened, replace(setting, damage=damage_staged_copy), started)
        if home.record:
            home.record(ended, None)
    if ended.status == FAILED:
        raise RunError(ended)
    return ended

"""The workspace's workflows: YAML files, and one for each view that was saved from the grid."""

from __future__ import annotations

import hashlib
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core import specs
from workbench.core.errors import AccessError, ConflictError, NotFoundError, WorkbenchError, WorkspaceError, suggestion
from workbench.flows import editing
from workbench.flows.graph import Graph
from workbench.flows.run import Run
from workbench.flows.workflow import Spec, Workflow, free_name, load_workflow
from workbench.workspace import runs
from workbench.workspace.catalog import Entry
from workbench.workspace.names import checked_workflow_name
from workbench.workspace.store import ADMIN, Transaction

if TYPE_CHECKING:
    from workbench.workspace.home import Workspace


class Workflows:
    def __init__(self, home: Workspace) -> None:
        self._home, self._store, self.folder = home, home.catalog.store, home.folder / "Workflows"

    def _files(self) -> dict[str, Path]:
        self._store.settle()
        return {file.stem: file for file in sorted(self.folder.glob("*.yaml"))}

    def _views(self) -> list[Entry]:
        """Those from the grid, but none of a data frame, which cannot be read again."""
        views = (entry for entry in self._home.catalog.entries() if entry.view and "flow" not in entry.view)
        return [entry for entry in views if entry.view["base"].keys() & {"table", "source"}]

    def names(self) -> list[str]:
        of_views = (entry.view["workflow"] for entry in self._views())
        return sorted({name.lower(): name for name in (*of_views, *self._files())}.values(), key=str.lower)

    def find(self, name: str) -> str | None:
        return next((known for known in self.names() if known.lower() == name.strip().lower()), None)

    def read(self, name: str) -> Workflow:
        if not (found := self.find(name)):
            hint = suggestion(name, self.names(), listed="Its workflows are")
            raise NotFoundError(f"There is no file {name}, and the workspace has no workflow of that name.{hint}")
        if (path := self.folder / f"{found}.yaml").is_file():
            return replace(load_workflow(path), name=found)
        steps: list[Spec] = []
        views = [entry for entry in self._views() if entry.view["workflow"].lower() == found.lower()]
        for entry in views:
            for step in _three_steps(entry):
                steps.append(step | {"name": free_name(step["name"], (known["name"] for known in steps))})
        zones = {entry.view["rules"].get("timezone") for entry in views}
        rest = {"timezone": min(zones)} if (zones := zones - {None, "UTC"}) else {}
        return Workflow(found, tuple(steps), rest, path)

    def add(self, given: Any, name: str = "") -> Workflow:
        """Copies a workflow in. Its paths go on meaning what they did."""
        workflow = load_workflow(self._home.file(given))
        if self.find(name := checked_workflow_name(name or workflow.name)):
            raise WorkspaceError(f"There is already a workflow {name}. Choose another name.")
        rest = workflow.rest | ({"folder": str(workflow.folder.resolve())} if workflow.path else {})
        return self.save(replace(workflow, name=name, rest=rest))

    def save(self, workflow: Workflow, *, over: Workflow | None = None) -> Workflow:
        """Broken or not. It is refused if the file no longer holds `over`, which is what was edited."""
        path = self.folder / f"{self.find(workflow.name) or checked_workflow_name(workflow.name)}.yaml"
        with self._store.transaction() as transaction:
            self._check_editable(workflow, path)
            if over and _differing(path, over):
                raise ConflictError(f"{workflow.name} has been changed elsewhere, so this edit was not saved.")
            workflow = replace(self._with_ids(workflow, transaction, not path.is_file()), path=path)
            transaction.staging(path).write_text(workflow.text(), encoding="utf-8")
        return workflow

    def _check_editable(self, workflow: Workflow, path: Path) -> None:
        """An editor's change must never run with an admin's rights."""
        if not self._store.may(ADMIN):
            for version in (workflow, *([load_workflow(path)] if path.is_file() else [])):
                self.check_python(version)
            if name := self._home.monitoring.schedules.of_an_admin(workflow.name):
                raise AccessError(
                    f"The schedule {name} runs {workflow.name} as an admin, so only an admin can change it."
                )

    def check_python(self, workflow: Workflow) -> None:
        if any("python" in str(step.get("kind")).lower() or "${" in str(step.get("kind")) for step in workflow.steps):
            self._store.needs(ADMIN, "write or run a workflow that has Python")

    def mend(self, table: str, step: Spec) -> Workflow:
        """Adds a step just above the check of this table by its rules, in a workflow that is made if need be."""
        table = self._home.catalog.entry(table).name
        for name in self.names():
            with suppress(WorkbenchError):  # a file that is no workflow
                if above := _above_its_check(workflow := self.read(name), table):
                    break
        else:
            source, view = (
                {"name": "source", "kind": "source", "table": table},
                free_name(f"{table[:80]}_clean", self._home.tables()),
            )
            steps = [
                source,
                {"name": "checked", "kind": "data_quality", "rules_of": table},
                {"name": "saved", "kind": "save_mv", "view": view},
            ]
            workflow, above = Workflow(free_name(f"clean {table[:80]}", self.names()), tuple(steps)), "source"
        return self.save(editing.added(workflow, step, above, between=True)[0], over=workflow)

    def newer(self, workflow: Workflow) -> Workflow | None:
        """What its file holds, if that has changed since it was read."""
        return _differing(self.folder / f"{workflow.name}.yaml", workflow)

    def _with_ids(self, workflow: Workflow, transaction: Transaction, is_new: bool) -> Workflow:
        """So that a rule keeps its ID whatever is put above it."""
        lists = [step["rules"] for step in workflow.steps if isinstance(step.get("rules"), list)]
        rules = [rule for given in lists for rule in given if isinstance(rule, dict)]
        taken = {str(rule.get("id")).lower() for rule in rules}
        as_in_file = is_new and re.search(r"(?i)\br\d+\b", workflow.text())  # its steps speak of R1, R2 and so on
        ids = (f"R{number}" for number in count(1)) if as_in_file else self._home.rulebook.new_ids(transaction)
        free = (name for name in ids if name.lower() not in taken)

        def named(rule: Any) -> Any:
            return {"id": "", **rule} | {"id": next(free)} if isinstance(rule, dict) and not rule.get("id") else rule

        return workflow.with_steps(
            step | {"rules": list(map(named, step["rules"]))} if isinstance(step.get("rules"), list) else step
            for step in workflow.steps
        )

    def remove(self, name: str) -> None:
        """What it has saved stays."""
        if not (path := self.read(name).path) or not path.is_file():
            raise WorkspaceError(f"{name} stands for a view that was saved from the grid. Remove the view instead.")
        with self._store.transaction() as transaction:
            self._check_editable(self.read(name), path)
            transaction.execute("DELETE FROM runs WHERE workflow = ?", [path.name])
            path.unlink()

    def key_of(self, path: Path) -> str:
        """Its own go by their file names, so that the workspace can move."""
        return path.name if path.parent.resolve() == self.folder else str(path.resolve())

    def runs(self, name: str, most: int = runs.KEPT_RUNS) -> list[Run]:
        """Of one of its workflows, or of the file at this path. The latest is first."""
        return runs.history(
            self._home.catalog, f"{found}.yaml" if (found := self.find(name)) else self.key_of(Path(name)), most
        )

    def last_runs(self) -> dict[str, Run | None]:
        return {name: next(iter(runs.history(self._home.catalog, f"{name}.yaml", 1)), None) for name in self.names()}

    def trust(self, code: str) -> None:
        """From now on exactly this Python may run, for this user."""
        with self._store.transaction(ADMIN, "run Python") as transaction:
            transaction.execute("INSERT OR IGNORE INTO trusted VALUES (?)", [self._digest(code)])

    def trusts(self, code: str) -> bool:
        return self._store.may(ADMIN) and bool(
            self._store.rows("SELECT 1 FROM trusted WHERE digest = ?", self._digest(code))
        )

    def _digest(self, code: str) -> str:
        """A workspace that comes from somebody else brings no trust with it."""
        here = platform.node(), str(self._home.folder), self._home.folder.stat().st_ino, self._home.user
        return hashlib.sha256(ascii((here, code)).encode()).hexdigest()


def _above_its_check(workflow: Workflow, table: str) -> str:
    graph = Graph(workflow, workflow.settings()[0].parameters)
    for node in graph.order:
        if str(node.spec.get("rules_of")).lower() == table.lower() and node.input:
            return str(node.input) * any(
                str(n.spec.get("table")).lower() == table.lower() for n in graph.above([node.name])
            )
    return ""


def _differing(path: Path, workflow: Workflow) -> Workflow | None:
    now = replace(load_workflow(path), name=workflow.name) if path.is_file() else None
    as_read = load_workflow(specs.loads(workflow.text(), workflow.name))  # read back, every value is text
    return now if now and now.text() != as_read.text() else None


def _three_steps(entry: Entry) -> Iterator[Spec]:
    view, inputs = entry.view, {}

    def source(name: str, given: Spec) -> Spec:
        place = {"table": given["table"]} if "table" in given else {"path": given.get("source", "")}
        return {"name": name, "kind": "source", **place, **({"read": given["read"]} if given.get("read") else {})}

    for key, given in view["others"].items():
        if "table" not in given or key.lower() not in (
            given["table"].lower(),
            given["table"].lower().partition(".")[2],
        ):
            inputs[key] = f"{entry.name}_{key}".replace(".", "_")
            yield source(inputs[key], given)
    yield source(view["base"]["name"].partition(".")[2].replace(".", "_"), view["base"])
    rules = {"rules_of": view["base"]["table"]} if view["follows_table"] else {"rules": view["rules"]["rules"]}
    yield {"name": "checked", "kind": "data_quality", **rules, **({"inputs": inputs} if inputs else {})}
    yield {"name": "saved", "kind": "save_mv", "view": entry.name}

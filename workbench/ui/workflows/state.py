"""The workflows that one visitor sees, and the one being edited. It has no widgets."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import param

from workbench.core.errors import ConflictError, UntrustedError
from workbench.flows import editing
from workbench.flows.graph import Node
from workbench.flows.run import Run, RunError
from workbench.flows.tracing import Trace
from workbench.flows.workflow import Spec, Workflow
from workbench.rules.filters import Picked
from workbench.ui.browsing import Browsing
from workbench.ui.forms import typing_arrived
from workbench.ui.state import State
from workbench.ui.tasks import soon
from workbench.workspace import running

SHOWN_RUNS = 20
PAUSE_SECONDS = 0.5


class Editing(param.Parameterized):
    shown = param.Boolean(False, doc="Whether workflows fill the page, and not a table.")
    listed = param.Dict({}, doc="Each workflow's last run, or None.")
    workflow = param.Parameter(None, doc="The open one. Without one the list is shown.")
    validation = param.Parameter(None)
    selected = param.String(doc="A step, or one of its branches.")
    form_turn = param.Integer(0, doc="It grows when the selected step changes by any other way than its form.")
    preview = param.Parameter(None)
    no_preview = param.String(doc="Why there is none.")
    untrusted = param.String(doc="The step whose Python keeps the preview or the run from starting.")
    runs = param.List(doc="The open workflow's, the latest first.")

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state, self.home, self.tasks = state, state.home, state.tasks
        self.browsing = Browsing(self.tasks, "step")
        self.undone: list[Workflow] = []
        self.before: list[Workflow] = []
        self._typing: object = None
        self._pending: dict[tuple[str, str], Callable[[], Spec]] = {}
        self._kept: dict[str, Any] = {}
        self._one_at_a_time = asyncio.Lock()

    @property
    def step(self) -> str:
        return str(self.selected.partition(".")[0])

    @property
    def node(self) -> Node | None:
        graph = self.validation and self.validation.graph
        return next((node for node in graph.nodes if node.name == self.step), None) if graph else None

    async def open(self, name: str = "") -> None:
        await self.flush()
        with self.tasks.reporting():
            async with self._one_at_a_time:
                workflow = await self.tasks.run("", partial(self.home.workflows.read, name)) if name else None
                self.before, self.undone, self._kept = [], [], {}
                await self.state.open("")
                self.param.update(shown=True, workflow=None, validation=None, preview=None, runs=[])
                if workflow:
                    await self._show(workflow, "")
        await self.refresh()

    async def refresh(self) -> None:
        """Catches up with runs and edits from elsewhere."""
        workflows, seen = self.home.workflows, self.workflow

        def look() -> tuple[dict[str, Run | None], list[Run], Workflow | None]:
            listed = workflows.last_runs()
            is_open = self.shown and seen is not None and seen.name in listed
            return (
                listed,
                workflows.runs(seen.name, SHOWN_RUNS) if is_open else [],
                workflows.newer(seen) if is_open else None,
            )

        with self.tasks.reporting(lambda _: None):  # a file that is half written is looked at again soon
            listed, runs, newer = await self.tasks.run("", look)
            self.listed = listed
            if self.workflow is seen and not self._one_at_a_time.locked():
                self.runs = runs
                if newer:
                    async with self._one_at_a_time:
                        self.before.append(seen)
                        await self._show(newer, self.selected)

    async def select(self, outlet: str) -> None:
        await self.flush()
        if outlet != self.selected:
            self.param.update(selected=outlet, form_turn=self.form_turn + (outlet.partition(".")[0] != self.step))
            await self._preview()

    async def edit(self, change: Callable[[Workflow], Workflow | tuple[Workflow, str]], typing: object = None) -> None:
        """Saves at once. `change` may name the step to select. Edits with the same `typing` are undone together."""
        if typing is None:
            await self.flush()
        with self.tasks.reporting(self._refused):
            async with self._one_at_a_time:
                made = change(old := self.workflow)
                new, selected = made if isinstance(made, tuple) else (made, self.selected)
                if new.text() != old.text():
                    new = await self._save(new)
                    self.before += [old] * (typing is None or typing != self._typing)
                    self.undone, self._typing = [], typing
                    await self._show(new, selected, keep_form=typing is not None)

    async def change(self, name: str, changes: Spec, typing: object = None) -> None:
        await self.edit(lambda now: editing.changed(now, name, changes) if name in now.names else now, typing)

    def _refused(self, message: str) -> None:
        self.tasks.tell(message, "error")
        self.form_turn += 1  # the form must show what is saved

    async def typed(self, name: str, key: str, changes: Callable[[], Spec]) -> None:
        """Takes a setting once the typing pauses, or before anything else is done."""
        self._pending[name, key] = changes
        await asyncio.sleep(PAUSE_SECONDS)
        if self._pending.get((name, key)) is changes:
            await self.change(name, self._pending.pop((name, key))(), (name, key))

    async def flush(self) -> None:
        await typing_arrived()
        while self._pending:
            field, changes = self._pending.popitem()
            await self.change(field[0], changes(), field)
        async with self._one_at_a_time:  # and any edit that is on its way
            pass

    async def go_back(self, *, forth: bool = False) -> None:
        await self.flush()
        with self.tasks.reporting():
            async with self._one_at_a_time:
                source, target = (self.undone, self.before) if forth else (self.before, self.undone)
                if source:
                    saved, self._typing = await self._save(source[-1]), None
                    target.append(self.workflow)
                    source.pop()
                    await self._show(saved, self.selected)

    async def _save(self, workflow: Workflow) -> Workflow:
        try:
            return await self.tasks.run("", partial(self.home.workflows.save, workflow, over=self.workflow))
        except ConflictError:
            soon(self.refresh)
            raise

    async def _show(self, workflow: Workflow, selected: str, *, keep_form: bool = False) -> None:
        check = partial(running.validate, workflow, workspace=self.home, earlier=list(self.before))
        validation = await self.tasks.run("Validating", check)
        nodes = validation.graph.nodes if validation.graph else []
        known = [name for node in nodes for name in (node.name, *map(str, node.outlets))]
        selected = next((name for name in (selected, selected.partition(".")[0]) if name in known), "")
        turn = self.form_turn + (not keep_form)
        self.param.update(workflow=workflow, validation=validation, selected=selected, form_turn=turn)
        soon(self._preview)

    async def trace(self, rule_id: str) -> Trace:
        await self.flush()
        work = partial(running.trace_rule, self.home, self.workflow, rule_id, self._kept)
        return await self.tasks.run("Following the rule", work, "dialog")

    async def _preview(self) -> None:
        workflow, outlet = self.workflow, self.selected
        self.tasks.cancel("preview")
        self.param.update(preview=None, no_preview="", untrusted="")
        if not (workflow and outlet):
            return

        def complain(message: str) -> None:
            if (self.workflow, self.selected) == (workflow, outlet):
                self.no_preview = message

        with self.tasks.reporting(complain):
            try:
                work = partial(running.preview_step, self.home, workflow, outlet, self._kept)
                found = await self.tasks.run(f"Previewing {outlet}", work, "preview")
            except UntrustedError as error:
                self.untrusted = error.step
                raise
            self.browsing.changes = (found.result.table.version, found.step.work.changes)
            await self.browsing.show(found.result, checked=bool(found.result.outcomes))
            if (self.workflow, self.selected) == (workflow, outlet):
                self.preview = found

    async def show_changed_rows(self) -> None:
        if self.preview and (changes := self.preview.step.work.changes):
            column = next((name for name, rows in changes.cells.items() if rows), "")
            await self.browsing.only(
                values=(Picked(column, "changed rows", changes.rows, self.preview.result.table.version),)
            )

    async def trust(self, codes: list[str]) -> None:
        for code in codes:
            await self.tasks.run("", partial(self.home.workflows.trust, code))
        soon(self._preview)

    async def run(self, name: str, config: str = "") -> None:
        work, self.tasks.notice = partial(running.run, name, config, workspace=self.home), None
        with self.tasks.reporting():
            try:
                run = await self.state.change(f"Running {name}", work)
                self.tasks.tell(run.headline(), "valid" if run.highest_severity == "valid" else "warning")
            except RunError as error:
                self.tasks.tell(error.run.headline(), "error")
        await self.refresh()

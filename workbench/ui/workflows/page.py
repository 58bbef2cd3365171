"""The list of workflows or, with one open, its graph, the selected step's rows, and its runs."""

from collections.abc import Iterator
from functools import partial

import panel as pn
import panel_material_ui as pmui

from workbench.core.words import counted
from workbench.flows import editing
from workbench.flows.workflow import is_disabled
from workbench.reports.nodes import Child, button, el
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog
from workbench.ui.filters import Filters
from workbench.ui.grid import Grid
from workbench.ui.markup import Markup, banner, icon, icon_button
from workbench.ui.table_page import FILLS
from workbench.ui.verdicts import status_chip
from workbench.ui.workflows import dialogs, history
from workbench.ui.workflows.canvas import Canvas
from workbench.ui.workflows.state import Editing
from workbench.ui.workflows.step_panel import StepPanel
from workbench.ui.workflows.tracing import show_trace

TABS = ("Rows", "SQL", "Runs")


class WorkflowPage:
    def __init__(self, state: Editing, dialog: Dialog) -> None:
        self._state, self._dialog = state, dialog
        handlers: dict[str, Handler] = {
            "open": state.open,
            "table": state.state.open,
            "select": state.select,
            "new": partial(dialogs.new_workflow, state, dialog),
            "remove": partial(dialogs.remove_workflow, state, dialog),
            "add": partial(dialogs.add_step, state, dialog),
            "settings": partial(dialogs.settings, state, dialog),
            "configure": partial(dialogs.configuration, state, dialog, self._run),
            "unconfigure": self._unconfigure,
            "back": state.go_back,
            "changed": state.show_changed_rows,
            "run": self._run,
            "trust": self._trust,
            "trace": partial(show_trace, state, dialog),
        }
        self._list, self._heading, self._about = (Markup(handlers, sizing_mode="stretch_width") for _ in range(3))
        self._sql, self._runs = (Markup(handlers, css_classes=["scrolls"], **FILLS) for _ in range(2))
        self._panel = StepPanel(state, dialog)
        self._tabs = pmui.TabMenu(items=[{"label": label} for label in TABS], active=0, margin=0)
        self._filters = pn.Column(Filters(state.browsing), sizing_mode="stretch_width")
        self._grid = pn.Column(
            self._filters, Grid(state.browsing, flags=None, actions={"trace": handlers["trace"]}, **FILLS), **FILLS
        )
        bar = pn.Row(self._tabs, self._about, sizing_mode="stretch_width", styles={"align-items": "center"})
        self._notes = Markup(handlers, sizing_mode="stretch_width")
        left = pn.Column(Canvas(state).view, bar, self._notes, self._grid, self._sql, self._runs, **FILLS)
        self._editor = pn.Column(self._heading, pn.Row(left, self._panel.view, **FILLS), **FILLS)
        self.view = pn.Column(self._list, self._editor, margin=(10, 14, 12, 14), **FILLS)
        state.param.watch(
            self._draw, ["shown", "listed", "workflow", "validation", "runs", "selected", "preview", "no_preview"]
        )
        state.param.watch(lambda _: self._tabs.active == 2 and self._tabs.param.update(active=0), "selected")
        state.browsing.param.watch(self._draw, "selection")
        self._tabs.param.watch(self._draw, "active")
        self._draw()

    def _draw(self, *_: object) -> None:
        state, tab = self._state, TABS[self._tabs.active or 0]
        is_open = state.workflow is not None
        self.view.visible, self._editor.visible, self._list.visible = state.shown, is_open, not is_open
        if not is_open:
            self._list.draw(history.listing(state.listed))
            return
        self._heading.draw(el(".row", self._title()))
        self._grid.visible = tab == "Rows" and state.preview is not None
        self._filters.visible = bool(
            state.preview and (state.preview.result.outcomes or state.browsing.selection.values)
        )
        self._sql.visible, self._runs.visible = tab == "SQL", tab == "Runs"
        self._about.draw(
            el(".row", self._branches(), style="justify-content:flex-end;height:42px") if tab == "Rows" else None
        )
        self._notes.draw(el(".banners", self._remarks()) if tab == "Rows" else None)
        done = state.preview.step if state.preview else state.validation.steps.get(state.step)
        sql = done.work.sql if done else ""
        self._sql.draw(el("pre.sql.code", sql) if sql else el(".empty", "It has no SQL." if done else "Select a step."))
        self._runs.draw(
            history.configurations(state.workflow.settings()[0].configurations), history.history(state.runs)
        )

    def _title(self) -> Iterator[Child]:
        state, validation = self._state, self._state.validation
        level = "error" if validation.errors else "warning" if validation.problems else "valid"
        yield (
            button(".link", "Workflows", send={"action": "open"}),
            el("span.soft", "/"),
            el("h1.cut", state.workflow.name),
        )
        yield button("", status_chip(level, validation.headline()), send={"action": "select", "outlet": ""})
        yield el("span.soft.grow.cut", "Edits are saved as you make them.")
        for label, stack, forth in (("Undo", state.before, False), ("Redo", state.undone, True)):
            made = icon_button(label.lower(), label, action="back", forth=forth)
            yield made if stack else made | {"attributes": made["attributes"] | {"disabled": ""}}
        yield button(".plain", icon("add"), "Add a step", send={"action": "add"})
        yield button(".plain", "Settings", send={"action": "settings"})
        yield button(".primary", icon("run"), "Run", send={"action": "run"})

    def _branches(self) -> Iterator[Child]:
        state, node = self._state, self._state.node
        for number, outlet in enumerate(node.outlets if node and node.branches else ()):
            chosen = str(outlet) == state.selected or (not number and state.selected == state.step)
            yield button(
                ".primary" if chosen else ".plain", outlet.branch, send={"action": "select", "outlet": str(outlet)}
            )
        if preview := state.preview:
            given = f"{counted(main.table.rows, 'row')} in, " if (main := preview.step.work.main) else ""
            yield el("span.soft.cut", f"{given}{counted(preview.result.table.rows, 'row')} out")

    def _remarks(self) -> Iterator[Child]:
        state = self._state
        if state.untrusted:
            trust = button(".plain", "Read it, and decide", send={"action": "trust"})
            yield banner("warning", f"The step {state.untrusted} has Python, which runs only once you trust it.", trust)
        elif state.no_preview:
            yield el(".empty", f"No rows to show. {state.no_preview.partition(chr(10))[0]}")
        elif not state.selected:
            yield el(".empty", "Select a step to see its rows." if state.workflow.steps else "Add a source to start.")
        elif state.preview:
            work, only = state.preview.step.work, button(".plain", "Show only those rows", send={"action": "changed"})
            yield banner("error", f"A run stops here. {work.stop}") if work.stop else None
            yield (
                banner("info", "\n".join(work.notes), only if work.changes and work.changes.count else None)
                if work.notes
                else None
            )

    def _trust(self) -> None:
        state = self._state
        dialogs.trust(state, self._dialog, dialogs.untrusted_code(state, [state.workflow.step(state.untrusted)]))

    async def _run(self, name: str = "", config: str = "") -> None:
        state = self._state
        await state.flush()
        with state.tasks.reporting():
            workflow = state.home.workflows.read(name or state.workflow.name)
            active = [step for step in workflow.steps if not is_disabled(step)]
            if codes := dialogs.untrusted_code(state, active):
                dialogs.trust(state, self._dialog, codes, partial(self._run, name, config))
                return
            self._tabs.active = TABS.index("Runs")
            await state.run(workflow.name, config)

    async def _unconfigure(self, name: str) -> None:
        rest = {key: value for key, value in self._state.workflow.rest["configurations"].items() if key != name}
        await self._state.edit(partial(editing.configured, changes={"configurations": rest}))

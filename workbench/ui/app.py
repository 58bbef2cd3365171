"""The whole page: the list of tables, and the open one or a welcome."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import panel as pn
from panel.util.parameters import edit_readonly
from panel_material_ui.template.base import Page

from workbench.reports.nodes import Node, button, el
from workbench.ui import charts
from workbench.ui.account import user_menu
from workbench.ui.add_table import AddTable
from workbench.ui.components import Handler
from workbench.ui.connections import ConnectionsPage
from workbench.ui.corrections import review_workbook
from workbench.ui.dialogs import Dialog
from workbench.ui.jobs import JobsPage
from workbench.ui.markup import Markup, banner, icon
from workbench.ui.monitoring.dashboard import DashboardPage
from workbench.ui.monitoring.incidents import IncidentsPage
from workbench.ui.monitoring.schedules import SchedulesPage
from workbench.ui.pages import SidePage
from workbench.ui.state import State
from workbench.ui.status import Status
from workbench.ui.table_page import FILLS, TablePage
from workbench.ui.tasks import soon
from workbench.ui.team import TeamPage
from workbench.ui.theme import LOGO, PAGE_STYLE, THEME
from workbench.ui.transfers import Transfers
from workbench.ui.workflows.page import WorkflowPage
from workbench.ui.workflows.state import Editing
from workbench.workspace.catalog import Entry
from workbench.workspace.home import Workspace
from workbench.workspace.store import ADMIN, EDITOR, VIEWER

PAGES: dict[str, tuple[str, str, Callable[[Dialog], SidePage], str]] = {
    "dashboard": ("Dashboard", "dashboard", DashboardPage, VIEWER),
    "incidents": ("Incidents", "warning", IncidentsPage, VIEWER),
    "schedules": ("Schedules and alerts", "schedule", SchedulesPage, EDITOR),
    "connections": ("Connections", "connection", ConnectionsPage, EDITOR),
    "jobs": ("API jobs", "run", JobsPage, EDITOR),
    "team": ("Team", "team", TeamPage, ADMIN),
}
"""Each one's title, icon and maker, and the least role that has a use for it."""


class App(pn.viewable.Viewer):
    def __init__(self, home: Workspace) -> None:
        super().__init__()
        pn.extension("codeeditor")  # for its bundled Ace
        given = pn.state.session_args
        self._framed = "framed" in given
        self.state = state = State(home)
        self._dialog = Dialog(state)
        self._transfers = Transfers(state, self._take_file)
        self.flows, self._flow_page = Editing(state), pn.Column(visible=False, **FILLS)
        self._pages, self._page_area = dict[str, SidePage](), pn.Column(visible=False, **FILLS)
        handlers: dict[str, Handler] = {
            "workflow": self._open_workflow,
            "page": self._open_page,
            "add": lambda: AddTable(self._dialog),
            "open": state.open,
            "samples": state.load_samples,
        }
        self._tables = Markup(handlers, sizing_mode="stretch_width", margin=(8, 8))
        self._welcome = Markup(handlers, sizing_mode="stretch_width")
        self.page: pn.viewable.Viewable = Page(
            title="workbench",
            logo=LOGO,
            favicon=LOGO,
            site_url="",
            theme_config=THEME,
            sx=PAGE_STYLE,
            busy_indicator=None,
            header=[user_menu(self._dialog)],
            sidebar=[self._tables],
            sidebar_width=210,
            sidebar_open=not (self._framed and given.get("table", [b""])[0]),  # a notebook's cell is narrow
            main=[
                self._welcome,
                TablePage(state, self._dialog, self._transfers).view,
                self._flow_page,
                self._page_area,
                self._dialog.view,
                self._transfers,
                Status(state.tasks).__panel__(),
            ],
        )
        # Or each click, of any visitor, would walk all of this page's widgets twice for an indicator that it lacks.
        with edit_readonly(self.page):
            self.page.param.update(busy=False)
        state.param.watch(self._draw, ["entries", "entry", "loaded", "problem", "page", "role"])
        state.param.watch(lambda event: event.new and self.flows.param.update(shown=False), "entry")
        state.param.watch(lambda e: soon(partial(self._open_workflow, e.new)) if e.new else None, "wanted_workflow")
        state.param.watch(lambda e: soon(partial(self._open_page, e.new)) if e.new else None, "wanted_page")
        self.flows.param.watch(self._draw, ["shown", "listed", "workflow"])
        self._draw()
        pn.state.onload(self._start)
        if pn.state.curdoc and pn.state.curdoc.session_context:
            pn.state.on_session_destroyed(self._close)

    def __panel__(self) -> Any:
        return self.page

    async def _start(self) -> None:
        location: Any = pn.state.location
        keys = ("table", "workflow", "page")
        wanted, flow, page = (str(location.query_params.get(key, "")) if location else "" for key in keys)
        if location and not self._framed:  # a frame's history is the notebook's
            location.search = ""  # the link's token need not stay in the address bar

            def remember(key: str, event: Any) -> None:
                if event.new:
                    location.search = "?" + urlencode({key: getattr(event.new, "name", event.new)})

            self.state.param.watch(partial(remember, "table"), "entry")
            self.state.param.watch(partial(remember, "page"), "page")
            self.flows.param.watch(partial(remember, "workflow"), "workflow")
        if flow:
            await self._open_workflow(flow)
        elif page in PAGES:
            await self._open_page(page)
        await self.state.start(wanted, opening=not (self.flows.shown or self.state.page))
        await self.flows.refresh()
        self.state.keep_looking(self.flows.refresh, self._refresh_page)
        await charts.ready()  # now that there is time, so that the first chart need not wait

    async def _open_workflow(self, name: str = "") -> None:
        if not self._flow_page:  # so that the page starts without any of its widgets
            self._flow_page.append(WorkflowPage(self.flows, self._dialog).view)
        await self.flows.open(name)
        self.state.param.update(wanted_workflow="", page="")

    async def _open_page(self, name: str) -> None:
        if not self.state.may(PAGES[name][3]):
            return
        if name not in self._pages:
            self._pages[name] = PAGES[name][2](self._dialog)
            self._page_area.append(self._pages[name].view)
        await self.flows.flush() if self.flows.shown else None
        self.state.page, self.state.wanted_page, self.flows.shown = name, "", False
        await self.state.open("")
        await self._refresh_page()

    async def _refresh_page(self) -> None:
        if self.state.page:
            await self._pages[self.state.page].refresh()

    def _close(self, _: object) -> None:
        self.state.tasks.close()
        self._transfers.close()

    async def _take_file(self, path: Path) -> None:
        from workbench.reports.returned import is_export

        if self._dialog.on_file is None and await asyncio.to_thread(is_export, path):
            await review_workbook(self._dialog, path)
        else:
            await (self._dialog.on_file or AddTable(self._dialog).take_file)(path)

    def _draw(self, *_: object) -> None:
        state = self.state
        schemas = [
            el("details.schema", el("summary", schema), map(self._table, entries), open="")
            for schema, entries in groupby(state.entries, key=lambda entry: entry.name.partition(".")[0])
        ]
        add = button(
            ".plain", icon("add"), "Add a table", send={"action": "add"}, style="width:100%;justify-content:center"
        )
        flows = self.flows
        to_flows = button(
            ".table", icon("workflow"), el("span.grow", "Workflows"), el("span.soft", str(len(flows.listed) or "")),
            send={"action": "workflow"}, aria_label="All workflows", aria_current=str(flows.shown).lower(),
            style="margin-top:8px",
        )  # fmt: skip
        to_pages = (
            button(".table", icon(glyph), el("span.grow", title), send={"action": "page", "name": name},
                   aria_current=str(name == state.page).lower())
            for name, (title, glyph, _, role) in PAGES.items() if state.may(role)
        )  # fmt: skip
        self._tables.draw(
            add if state.may(EDITOR) else None, to_flows, to_pages, el("nav", schemas, aria_label="Tables")
        )
        self._welcome.visible = state.entry is None and not (flows.shown or state.page)
        self._flow_page.visible, self._page_area.visible = flows.shown, bool(state.page)
        for name, page in self._pages.items():
            page.view.visible = name == state.page
        problem = banner("error", state.problem) if state.problem else None
        self._welcome.draw(
            [problem, _welcome(bool(state.entries) or not state.may(EDITOR))]
            if state.loaded and state.entry is None
            else None
        )

    def _table(self, entry: Entry) -> Node:
        chosen = self.state.entry is not None and self.state.entry.name == entry.name
        return button(
            ".table",
            icon("view" if entry.view else "table"),
            el("span.grow.cut", entry.name.partition(".")[2]),
            el("span.soft", f"{entry.rows:,}"),
            send={"action": "open", "name": entry.name},
            title=f"{entry.name}{' (materialized view)' * bool(entry.view)}",
            aria_label=entry.name,
            aria_current=str(chosen).lower(),
        )


def _welcome(has_tables: bool) -> Node:
    if has_tables:
        return el(".empty", "Choose a table on the left.")
    return el(
        ".welcome",
        el("h1", "See every bad cell, and why"),
        el("p.soft", "Say what a good row is like, and each cell that breaks the rule is highlighted."),
        el(
            ".ways",
            el(
                ".way",
                el("h2", "Try it first"),
                el("p.soft", "Orders, customers and products of a small shop, with rules and with faults to find."),
                button(".primary", "Load the sample data", send={"action": "samples"}),
            ),
            el(
                ".way",
                el("h2", "Use your own data"),
                el("p.soft", "Drop a CSV, Excel or Parquet file anywhere on this page. It stays on this machine."),
                el(
                    ".row",
                    button(".plain", icon("upload"), "Add a file", send={"action": "add"}),
                    button(".link", "Connect to a database", send={"action": "page", "name": "connections"}),
                ),
            ),
        ),
    )

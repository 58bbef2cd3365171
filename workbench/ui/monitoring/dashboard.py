"""The dashboard: every table, the worst first, by category; and the trend."""

from collections.abc import Iterator
from functools import partial

import panel as pn

from workbench.core.words import counted
from workbench.reports.nodes import Child, button, el
from workbench.rules.rule import CATEGORIES
from workbench.ui import charts
from workbench.ui.dialogs import Dialog
from workbench.ui.forms import UNCUT
from workbench.ui.markup import Markup, icon
from workbench.ui.monitoring import trends
from workbench.ui.monitoring.runs import run_table, score, severity, show_run, when
from workbench.ui.pages import SidePage
from workbench.workspace.monitoring.dashboard import Dashboard, Standing
from workbench.workspace.store import EDITOR

DAYS = 30


class DashboardPage(SidePage):
    def __init__(self, dialog: Dialog) -> None:
        super().__init__(
            dialog,
            {
                "run": partial(show_run, dialog),
                "all": self._run_all,
                "status": self._open_status,
                "page": dialog.state.go_to,
            },
        )
        self._charts, self._tables = pn.Row(**UNCUT), self.markup()
        self._shown: Dashboard | None = None
        self.view.extend([self._charts, self._tables])
        charts.drop_when_hidden(self._charts, self.view)

    async def refresh(self) -> None:
        with self.tasks.reporting():
            found, before = await self.tasks.run("", partial(self.home.monitoring.dashboard, DAYS)), self._shown
            if found != before:
                self._shown = found
                self.body.draw(self._head(found))
                self._tables.draw(_heat_map(found.tables))
            if before is None or found.days != before.days or (found.days and not self._charts):
                await charts.ready()
                self._charts[:] = list(self._trends(found)) if found.days else []

    def _head(self, found: Dashboard) -> Iterator[Child]:
        run = button(".primary", icon("run"), "Run all checks", send={"action": "all"})
        yield el(".row", el("h1.grow", "Dashboard"), run if found.tables and self.state.may(EDITOR) else None)
        severities = [table.severity for table in found.tables]
        failing = sum(word in ("error", "fatal") for word in severities)
        incidents = button(
            ".link",
            el("b", f"{sum(t.incidents for t in found.tables):,}"),
            send={"action": "page", "name": "incidents"},
        )
        tiles = (
            ("KPI", el("b", score(found.kpi)), f"Checks at valid or warning, in {DAYS} days"),
            ("Failing tables", el("b", f"{failing:,}"), f"of {counted(len(severities), 'table')}, at error or fatal"),
            ("Not checked", el("b", f"{severities.count(None):,}"), "Tables with no recorded run"),
            ("Incidents", el("div", incidents), "Open or acknowledged"),
        )
        yield el(
            ".tiles",
            (el(".tile", name, figure, el(".soft", about), data_tile=name) for name, figure, about in tiles),
            style="margin-top:10px",
        )

    def _trends(self, found: Dashboard) -> Iterator[pn.Column]:
        for title, chart in (("KPI by day", trends.kpi_by_day), ("Checks that failed, by day", trends.failures_by_day)):
            heading = Markup(nodes=el(".row", el("h2", title), el("span.soft", "Click a day to see its runs")))
            yield pn.Column(heading, chart(found.days, self._show_day), sizing_mode="stretch_width")

    async def _show_day(self, day: str) -> None:
        with self.tasks.reporting():
            runs = await self.tasks.run("", partial(self.home.monitoring.runs_on, day))
            runs.sort(key=lambda run: (-sum(run.counts[2:]), -run.counts[1]))
            table = Markup(self.handlers, el(".listed", run_table(runs, with_table=True)), sizing_mode="stretch_width")
            self.dialog.ask(f"The runs of {day}", table, wide=True)

    async def _run_all(self) -> None:
        with self.tasks.reporting():
            checks = await self.state.change("Checking", self.home.monitoring.run)
            self.tasks.tell(checks.headline(), "valid" if not checks.exit_code else "warning")
        await self.refresh()

    async def _open_status(self, name: str) -> None:
        self.state.tab = "Status"
        await self.state.open(name)


def _heat_map(tables: list[Standing]) -> Child:
    def cell(table: Standing, category: str) -> Child:
        if not (found := table.categories.get(category)):
            return el("td")
        about = (
            f"{category} of {table.table}: {found.status}, {found.failing} of {counted(found.checks, 'check')} failing"
        )
        send = {"action": "run", "number": found.run, "category": category}
        text = f"{found.failing}/{found.checks}" if found.failing else None
        return el(
            "td", button(f".heat.{found.status}", icon(found.status), text, send=send, title=about, aria_label=about)
        )

    def row(table: Standing) -> Child:
        waiting = table.severity and table.rules_not_run and f"{counted(table.rules_not_run, 'rule')} not run yet"
        name = button(".link", table.table, send={"action": "status", "name": table.table})
        return el(
            "tr",
            el(
                "td",
                name,
                el(".soft.cut", table.problem or waiting or when(table.checked_at), title=table.problem or None),
            ),
            el("td", severity(table.severity)),
            el("td", score(table.kpi)),
            el("td", score(None if table.row_score is None else table.row_score * 100)),
            (cell(table, category) for category in CATEGORIES),
        )

    if not tables:
        return el(".empty", "Add a table and some rules, and each run of them shows here.")
    head = el("tr", (el("th", text) for text in ("Table", "Now", "KPI", "Row score", *CATEGORIES)))
    return el("table.changes.map", head, map(row, tables))

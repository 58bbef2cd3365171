"""A table's recorded runs: how it stands, each rule's trend, and the runs themselves."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import panel as pn

from workbench.reports.nodes import Child, button, el
from workbench.ui import charts
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog
from workbench.ui.forms import SCROLLS, UNCUT
from workbench.ui.markup import Markup, banner
from workbench.ui.monitoring import trends
from workbench.ui.monitoring.runs import run_table, score, severity, show_run, when
from workbench.ui.monitoring.schedules import edit_schedule
from workbench.ui.pages import listed
from workbench.workspace.monitoring.facts import COUNTERS
from workbench.workspace.monitoring.status import headline

PARTS = {"checks": "Rule", "columns": "Column", "dimensions": "Category", "data_groups": "Data group"}
MOST_LINES = 300


class StatusTab:
    def __init__(self, dialog: Dialog) -> None:
        self._dialog, self._state = dialog, dialog.state
        self._part, self._rule = "checks", ""
        handlers: dict[str, Handler] = {
            "run": partial(show_run, dialog),
            "part": self._choose_part,
            "rule": self._choose_rule,
            "check": self._state.run_checks,
            "schedule": lambda: edit_schedule(dialog, given={"table": self._state.entry.name}),
        }
        self._head, self._lists = (
            Markup(handlers, sizing_mode="stretch_width", styles={"flex": "none"}) for _ in range(2)
        )
        self._chart = pn.Column(**UNCUT)
        self.view = pn.Column(
            self._head, self._chart, self._lists, sizing_mode="stretch_both", styles=SCROLLS, visible=False
        )
        self._state.param.watch(self._draw, "status")
        self.view.param.watch(self._draw, "visible")
        charts.drop_when_hidden(self._chart, self.view)

    async def _choose_part(self, part: str) -> None:
        self._part = part
        self._lists.draw(self._listed(self._state.status))

    async def _choose_rule(self, id: str) -> None:
        self._rule = id
        await self._draw()

    async def _draw(self, *_: object) -> None:
        state, status = self._state, self._state.status
        if not (self.view.visible and status and state.entry):
            return
        schedule = button(".plain", "Schedule…", send={"action": "schedule"})
        if "last_run" not in status:
            about = "No run is recorded yet. The grid's own flags are worked out as you look, and are not recorded."
            buttons = el(
                ".row",
                button(".primary", "Run the checks now", send={"action": "check"}),
                schedule,
                style="justify-content:center",
            )
            if state.as_saved or not (state.rules or state.shared):
                about, buttons = "No run is recorded, since it has no rules of its own to run.", el("")
            self._head.draw(el(".empty", el("p", about), buttons))
            self._lists.draw()
            self._chart.clear()
            return
        is_odd = status["rules_not_run"] or status["last_run"]["message"]
        self._head.draw(el(".tiles", _tiles(status)), banner("warning", headline(status)) if is_odd else None)
        checks = status["checks"]
        if self._rule not in checks:
            self._rule = min(checks, key=lambda name: checks[name].get("data_quality_kpi", 100), default="")
        self._lists.draw(self._listed(status))
        with state.tasks.reporting():
            work = partial(state.home.monitoring.results, state.entry.name, self._rule)
            results = await state.tasks.run("", work, "trend")
            await charts.ready()
            self._chart[:] = self._trend(results) if results else []

    def _trend(self, results: list[dict[str, Any]]) -> list[Any]:
        async def chosen(result: dict[str, Any]) -> None:
            await show_run(self._dialog, result["run"], [self._rule], period=result["period"])

        what, chart = trends.of_rule(results, chosen)
        name = f"{self._rule}: {what}"
        heading = el(".row", el("h2.cut", name), el("span.soft.cut", "Click a mark to see its rows"))
        return [Markup(nodes=heading, sizing_mode="stretch_width"), chart]

    def _listed(self, status: dict[str, Any]) -> Iterator[Child]:
        tabs = (
            button(
                ".primary" if part == self._part else ".plain",
                f"By {title.lower()}",
                send={"action": "part", "part": part},
            )
            for part, title in PARTS.items()
            if status[part] or part == self._part
        )
        yield el(".row.heading", tabs, el(".grow"), button(".plain", "Schedule…", send={"action": "schedule"}))
        order = ("fatal", "execution_error", "error", "warning", "valid", None)
        by_name = sorted(status[self._part].items(), key=lambda pair: re.sub(r"\d+", lambda n: n[0].zfill(9), pair[0]))
        ranked = sorted(by_name, key=lambda pair: order.index(pair[1].get("current_severity")))
        head = (PARTS[self._part], "Now", "At worst", "KPI", "Checks", "Last run")
        yield listed(head, (self._line(name, own, status) for name, own in ranked[:MOST_LINES]))
        yield el("p.soft", f"The worst {MOST_LINES} of {len(ranked):,}") if len(ranked) > MOST_LINES else None
        yield el(".row.heading", el("h2", "Runs"))
        yield run_table(self._state.runs)

    def _line(self, name: str, own: dict[str, Any], status: dict[str, Any]) -> list[Child]:
        checks = {name: own} if self._part == "checks" else own.get("checks") or status["checks"]
        run = max((check["last_run_id"] for check in checks.values()), default=status["last_run"]["id"])
        only: dict[str, dict[str, Any]] = {
            "checks": {"rule_ids": [name]},
            "columns": {"column": name},
            "dimensions": {"category": name},
        }
        now = severity(own["current_severity"]) if "current_severity" in own else el("span.soft", "no longer runs")
        label: Child = name
        if self._part == "checks":
            label = [
                button(".link", name, send={"action": "rule", "id": name}, title="Show its trend"),
                " ",
                el("span.soft", own.get("description", "")[:70]),
            ]
        last = (
            f"{own.get('last_run_status', '')} "
            f"{when(own.get('last_executed_at') or own.get('last_check_executed_at', ''))}"
        )
        return [
            label,
            button(
                "",
                now,
                send={"action": "run", "number": run, **only.get(self._part, {"group": name})},
                title="Show the rows",
            ),
            severity(own.get("highest_historical_severity")),
            score(own.get("data_quality_kpi")),
            f"{own['executed_checks']:,}",
            el("span.soft", last),
        ]


def _tiles(status: dict[str, Any]) -> Iterator[Child]:
    words = ("valid", "warning", "error", "fatal", "not run")
    counts = ", ".join(f"{status[key]:,} {word}" for key, word in zip(COUNTERS, words, strict=True) if status[key])
    tiles = (
        ("Now", severity(status.get("current_severity")), when(status["last_run"]["started_at"])),
        ("At worst", severity(status.get("highest_historical_severity")), "In the last month"),
        ("KPI", score(status.get("data_quality_kpi")), counts),
        ("Row score", score(status["row_score"] * 100 if "row_score" in status else None), "At the last full run"),
    )
    return (el(".tile", name, el("b", figure), el(".soft", about), data_tile=name) for name, figure, about in tiles)

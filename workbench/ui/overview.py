"""The scores, and violations by rule and by category. A click on a bar shows its rows."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import panel as pn

from workbench.core.words import counted, listing, percent
from workbench.reports.nodes import Node, button, el
from workbench.rules.details import group_scores
from workbench.rules.filters import group_filter
from workbench.rules.outcome import group_label
from workbench.rules.result import Result
from workbench.rules.rule import CATEGORIES
from workbench.rules.severity import GOOD_ENOUGH
from workbench.ui import charts
from workbench.ui.browsing import Browsing
from workbench.ui.forms import SCROLLS, UNCUT
from workbench.ui.markup import Markup
from workbench.ui.verdicts import status_chip

MOST_GROUPS = 100
Bar = tuple[str, str, int, str, str]
"""What it filters by, its label, its rows, its colour and its hover text."""


class Overview(pn.viewable.Viewer):
    def __init__(self, browsing: Browsing, show_rows: Callable[..., Awaitable[None]]) -> None:
        super().__init__()
        self._browsing, self._show_rows, self._drawn = browsing, show_rows, None
        self._tiles = Markup(sizing_mode="stretch_width")
        self._groups = Markup({"group": self._show_group}, sizing_mode="stretch_width")
        self._charts = pn.Column(**UNCUT)
        self.view = pn.Column(
            self._tiles, self._charts, self._groups, sizing_mode="stretch_both", styles=SCROLLS, visible=False
        )
        browsing.param.watch(self._draw, "result")
        self.view.param.watch(self._draw, "visible")
        charts.drop_when_hidden(self._charts, self.view)

    def __panel__(self) -> pn.Column:
        return self.view

    async def _draw(self, *_: object) -> None:
        if self.view.visible:
            await charts.ready()
        result = self._browsing.result
        if not self.view.visible or (result is self._drawn and self._charts):
            return
        self._drawn = result
        if not any(outcome.ran for outcome in result.outcomes):
            self._tiles.draw(el(".empty", "There are no scores until a rule has run."))
            self._charts.clear()
            self._groups.draw()
            return
        self._tiles.draw(el(".tiles", _tiles(result)))
        self._charts[:] = [
            *self._chart("Failing rows by rule", _by_rule(result), "rule_ids"),
            *self._chart("Failing rows by category", _by_category(result), "categories"),
        ]
        groupings = dict.fromkeys(tuple(o.rule.group_by) for o in result.outcomes if o.groups)
        tables = await asyncio.to_thread(lambda: [_scores(result, list(by)) for by in groupings])
        self._groups.draw(tables)

    async def _show_group(self, by: list[str], values: list[str | None]) -> None:
        await self._show_rows(values=group_filter(self._browsing.result.table, by, values))

    def _chart(self, title: str, bars: list[Bar], part: str) -> list[Any]:
        if not bars:
            return []
        drawn = [
            charts.Bar(label, rows, about, partial(self._show_rows, **{part: (key,)}), colour)
            for key, label, rows, colour, about in bars
        ]
        heading = el(".row", el("h2", title), el("span.soft", "Click a bar to see its rows"))
        return [Markup(nodes=heading, margin=(6, 0, 2, 0)), charts.ranked(drawn, part, left=290)]


def _tiles(result: Result) -> list[Node]:
    ran = [outcome for outcome in result.outcomes if outcome.ran]
    gap = "" if result.complete else f" Incomplete: {counted(len(result.outcomes) - len(ran), 'rule')} did not run."
    good = sum(outcome.status in GOOD_ENOUGH for outcome in ran)
    waived = f", with {result.waived_rows:,} waived" * bool(result.waived_rows)
    tiles = (
        ("Row score", "–" if result.row_score is None else percent(result.row_score), f"Rows with no violation.{gap}"),
        ("Failing rows", f"{result.failed_rows:,}", f"of {counted(result.table.rows, 'row')}{waived}"),
        ("KPI", percent(result.kpi or 0), f"{good} of {counted(len(ran), 'rule')} at valid or warning.{gap}"),
    )
    worst = el(".tile", "Highest severity", el("b", status_chip(result.highest_severity)))
    return [
        *(el(".tile", name, el("b", figure), el(".soft", about), data_tile=name) for name, figure, about in tiles),
        worst,
    ]


def _scores(result: Result, by: list[str]) -> list[Node]:
    ranked = sorted(group_scores(result.table, result.outcomes, result.failing, by), key=lambda group: group.row_score)
    lines = [el("tr", (el("th", name) for name in (", ".join(by), "Rows", "Failing rows", "Row score", "KPI")))]
    for group in ranked[:MOST_GROUPS]:
        link = button(".link", group_label(group.values), send={"action": "group", "by": by, "values": group.values})
        kpi = "–" if group.kpi is None else percent(group.kpi)
        lines.append(
            el(
                "tr",
                (
                    el("td", cell)
                    for cell in (link, f"{group.rows:,}", f"{group.failed_rows:,}", percent(group.row_score), kpi)
                ),
            )
        )
    more = f"The worst {MOST_GROUPS} of {len(ranked):,}" if len(ranked) > MOST_GROUPS else "The worst first"
    return [el(".row", el("h2", f"Scores by {listing(by)}"), el("span.soft", more)), el("table.scores", lines)]


def _by_rule(result: Result) -> list[Bar]:
    bars = []
    ran = {o.rule.id for o in result.outcomes if o.counts_rows}
    for rule in sorted((r for r in result.rules if r.id in ran), key=lambda r: -len(result.failing_by_rule[r.id])):
        words = rule.wording if len(rule.wording) <= 38 else rule.wording[:37] + "…"
        bars.append(
            (
                rule.id,
                f"{words}  {rule.id}",
                len(result.failing_by_rule[rule.id]),
                charts.COLOURS[rule.severity],
                f"{rule.severity}: {rule.wording}",
            )
        )
    return bars


def _by_category(result: Result) -> list[Bar]:
    failing = result.failed_by_category()
    return [
        (name, name, rows, charts.BLUE, CATEGORIES[name])
        for name, rows in sorted(failing.items(), key=lambda pair: -pair[1])
    ]

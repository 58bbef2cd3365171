"""The profile: its findings and a card for each column, or one column in detail."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from math import ceil

import panel as pn
import panel_material_ui as pmui

from workbench.core.words import counted
from workbench.profiling.profile import Profile
from workbench.reports import profile_parts as parts
from workbench.reports.nodes import Child, button, el
from workbench.ui import charts
from workbench.ui.column_charts import column_charts
from workbench.ui.components import Handler
from workbench.ui.forms import SCROLLS, UNCUT, set_text
from workbench.ui.markup import Markup, banner, icon, icon_button
from workbench.ui.profiling import CARDS, Profiling
from workbench.ui.tasks import Tasks

NOTHING = "Nothing"
Others = Callable[[], Mapping[str, Callable[[], Profile]]]


class ProfileTab(pn.viewable.Viewer):
    def __init__(
        self,
        profiling: Profiling,
        tasks: Tasks,
        *,
        shown: Callable[[], object] = lambda: None,
        others: Others = dict,
        download: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`shown` is called once the grid has a figure's rows. `others` gives what can be compared with, by name."""
        super().__init__()
        self._profiling, self._tasks, self._shown, self._others = profiling, tasks, shown, others
        self._charted: object = None
        handlers: dict[str, Handler] = {
            "figure": self._show_rows,
            "detail": lambda column: profiling.param.update(column=column),
            "page": lambda page: profiling.param.update(page=page),
            "again": profiling.again,
            "report": download or (lambda: None),
        }
        small = {"size": "small", "margin": (10, 8, 6, 0)}
        self._search = pmui.TextInput(label="Find a column", width=160, **small)
        self._against = pmui.Select(label="Compare with", options=[NOTHING], width=210, **small)
        self._follow = pmui.Switch.from_param(profiling.param.follow, **small)
        report = button(".plain", icon("download"), "Report", send={"action": "report"}) if download else None
        self._report = Markup(handlers, report, align="center")
        self._top = Markup(handlers, sizing_mode="stretch_width")
        self._column = pn.Column(**UNCUT)
        bar = pn.FlexBox(self._search, self._against, self._follow, self._report, align_items="center")
        # Each scrolls by itself, so that the cards are where they were after a look at one column.
        self._cards = Markup(handlers, sizing_mode="stretch_both", css_classes=["scrolls"])
        self._detail = pn.Column(self._column, sizing_mode="stretch_both", styles=SCROLLS, visible=False)
        self.view = pn.Column(
            bar, self._top, self._cards, self._detail, sizing_mode="stretch_both", styles={"min-height": "0"}
        )
        charts.drop_when_hidden(self._column, self._detail)
        self.view.param.watch(self._draw, "visible")
        self._search.param.watch(lambda event: profiling.param.update(search=event.new), "value_input")
        self._against.param.watch(self._choose, "value")
        profiling.param.watch(self._draw, ["profile", "comparison", "search", "page", "column", "problem"])
        profiling.param.watch(self._list_others, ["wanted", "against"])
        profiling.browsing.param.watch(self._list_others, ["result", "selection"])

    def __panel__(self) -> pn.Column:
        return self.view

    def _list_others(self, *_: object) -> None:
        profiling = self._profiling
        if profiling.wanted and profiling.browsing.result is not None:
            options, chosen = [NOTHING, *self._others()], profiling.against[0] if profiling.against else NOTHING
            self._against.param.update(
                options=options, value=chosen if chosen in options else NOTHING, visible=len(options) > 1
            )
            rows, table = len(profiling.browsing.selected), profiling.browsing.result.table
            label = f"Only the {counted(rows, 'filtered row')}" if rows < table.rows else "Follow the grid's filter"
            self._follow.label = label
            if not profiling.search:
                set_text(self._search, "")

    def _choose(self, *_: object) -> None:
        name, now = self._against.value, self._profiling.against
        if name != (now[0] if now else NOTHING):
            self._profiling.against = (name, theirs) if (theirs := self._others().get(name)) else None

    async def _show_rows(self, column: str, name: str) -> None:
        with self._tasks.reporting():
            await self._profiling.show_rows(column, name)
            self._shown()

    async def _draw(self, *_: object) -> None:
        profiling = self._profiling
        if profiling.column:
            await charts.ready()
        profile = profiling.profile
        self._report.visible = profile is not None and profile.whole is not None
        problem = profiling.problem and banner(
            "error", profiling.problem, button(".plain", "Go on", send={"action": "again"})
        )
        in_detail = bool(profile is not None and profiling.column and profile.has(profiling.column))
        self._cards.visible, self._detail.visible = not in_detail, in_detail and self.view.visible
        self._top.draw(problem or None, self._way_back() if in_detail else None)
        if self._detail.visible:
            self._draw_column(profile)
        elif not in_detail:
            self._cards.draw(
                el(".profile", self._summary(profile)) if profile is not None else el(".empty", "Profiling…")
            )

    def _summary(self, profile: Profile) -> Iterator[Child]:
        profiling = self._profiling
        names = profiling.matching()
        if not profiling.search.strip() and not profiling.page:
            yield parts.table_tiles(profile)
            yield parts.changes(profile, profiling.comparison) if profiling.comparison else None
            so_far = "" if profile.whole else f"so far, from {len(profile.columns)} of {counted(len(names), 'column')}"
            hint = so_far or "Click anything to see its rows, and a rule for them"
            yield el(".row.heading", el("h2", "Findings"), el("span.soft", hint))
            nothing = el("p.soft", "Nothing stands out.") if profile.whole else None
            # It is drawn again and again until it is whole, and a wide table has hundreds.
            findings = profile.findings if profile.whole else profile.findings[: parts.FIRST_FINDINGS]
            yield parts.finding_list(profile, findings) if findings else nothing
        yield el(".row.heading", el("h2.grow", "Columns"), self._pager(len(names)))
        cards = [
            parts.card(profile, profile[name]) if profile.has(name) else el(".card.soft", el("h3.cut", name), "…")
            for name in profiling.on_page()
        ]
        yield el(".cards", cards) if cards else el(".empty", "No column has that in its name.")

    def _pager(self, columns: int) -> Iterator[Child]:
        page, last = self._profiling.page, ceil(columns / CARDS) - 1
        if last > 0:
            yield el("span.soft", f"{page * CARDS + 1} to {min((page + 1) * CARDS, columns)} of {columns:,}")
            yield icon_button("previous", "Previous columns", action="page", page=(page - 1) % (last + 1))
            yield icon_button("next", "Next columns", action="page", page=(page + 1) % (last + 1))

    def _way_back(self) -> Child:
        profile = self._profiling.profile
        names, found = profile.table.names, profile[self._profiling.column]
        at = names.index(found.name)
        return el(
            ".row",
            button(".plain", icon("previous"), "All columns", send={"action": "detail", "column": ""}),
            el(".grow", parts.column_heading(found)),
            icon_button("previous", "Previous column", action="detail", column=names[at - 1]),
            icon_button("next", "Next column", action="detail", column=names[(at + 1) % len(names)]),
            style="margin-bottom:4px",
        )

    def _draw_column(self, profile: Profile) -> None:
        found, comparison = profile[self._profiling.column], self._profiling.comparison
        if self._charted == (charted := (profile.table, found.name, comparison)) and self._column:
            return
        self._charted = charted
        own = [
            finding
            for finding in (*(comparison.changes if comparison else ()), *profile.findings)
            if finding.column == found.name
        ]
        sections = el(".sections", parts.column_sections(profile, found), parts.side_by_side(comparison, found.name))
        findings, figures = (
            Markup({"figure": self._show_rows}, el(".profile", nodes), sizing_mode="stretch_width")
            for nodes in (parts.finding_list(profile, own), sections)
        )
        drawn = list(column_charts(profile, found, comparison, self._show_rows))
        self._column[:] = [findings, *drawn[:2], figures, *drawn[2:]]  # the figures come after the first chart

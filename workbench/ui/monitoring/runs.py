"""A recorded run, in a line or with its rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import panel as pn

from workbench.core.words import counted, percent
from workbench.reports.nodes import Child, button, el
from workbench.rules.browse import Selection
from workbench.rules.filters import ValueFilter, group_filter
from workbench.rules.partitions import Period
from workbench.ui.browsing import Browsing
from workbench.ui.dialogs import Dialog
from workbench.ui.filters import Filters
from workbench.ui.grid import Grid
from workbench.ui.markup import Markup, banner
from workbench.ui.pages import listed
from workbench.ui.rule_dialogs import show_found
from workbench.ui.verdicts import status_chip
from workbench.workspace.monitoring.facts import COMPLETED, FAILED, CheckRun


def when(stamp: str) -> str:
    return f"{stamp[:16].replace('T', ' ')} UTC" if stamp else ""


def severity(word: str | None) -> Child:
    return status_chip(word) if word else el("span.chip", "not checked")


def score(value: float | None) -> str:
    """Of a percentage."""
    return "–" if value is None else percent(value / 100)


def run_table(runs: list[CheckRun], *, with_table: bool = False) -> Child:
    def row(run: CheckRun) -> list[Child]:
        tone = {COMPLETED: run.highest_severity, FAILED: "execution_error"}.get(run.status, "info")
        link = button(".link", when(run.started_at), send={"action": "run", "number": run.id})
        rows = f"{run.failed_rows:,} of {run.rows:,}" if run.status == COMPLETED else run.message[:200]
        rows += f" ({run.waived_rows:,} waived)" * bool(run.waived_rows)
        state = status_chip(tone, f"{run.status}: {tone}" if run.status == COMPLETED else run.status)
        return [link, *[run.table] * with_table, state, rows, str(sum(run.counts)), el("span.soft", run.started_by)]

    head = ("Run", *["Table"] * with_table, "Status", "Failing rows", "Checks", "Started by")
    return listed(head, map(row, runs), "There is no run.")


async def show_run(
    dialog: Dialog,
    number: int,
    rule_ids: Sequence[str] = (),
    category: str = "",
    column: str = "",
    period: str = "",
    group: str = "",
) -> None:
    """The rows that it found, as they were then. Rules about the whole table are listed above them."""
    state, monitoring = dialog.state, dialog.state.home.monitoring
    with state.tasks.reporting():
        run = await state.tasks.run("", partial(monitoring.one_run, number))
        result = await state.tasks.run("Opening the run", partial(monitoring.result, number)) if run.has_rows else None

        async def open_table() -> None:
            await state.open(run.table)

        title = el(".row", el("h2", run.table), severity(run.highest_severity), el("span.soft", when(run.started_at)))
        if result is None:
            about = run.message or f"{counted(run.failed_rows, 'row')} failed. Only the latest runs keep their rows."
            words = Markup(
                nodes=[title, banner("error" if run.message else "info", about)], sizing_mode="stretch_width"
            )
            dialog.ask("A run", words, confirm="Open the table as it is now", action=open_table)
            return
        selection = Selection(rule_ids=tuple(rule_ids), categories=(category,) * bool(category))
        wanted = [o for o in result.outcomes if selection.takes(o) and (not column or column in o.marked)]
        wanted = [o for o in wanted if o.rule.check_type != "profiling"] or wanted  # as the status counts them

        def said(number: int, o: Any) -> Child:
            found = o.value and f"Found {o.value}."
            rows = o.found and button(".plain", "Its rows", send={"action": "found", "number": number})
            return banner(o.status, " ".join(filter(None, [f"{o.name}: {o.rule.wording}.", found, o.message])), rows)

        others = [said(n, o) for n, o in enumerate(wanted) if o.status != "valid" and (o.message or not o.failing)]

        async def found(number: int) -> None:
            await show_found(dialog, wanted[number])

        handlers = {"found": found}
        head = Markup(handlers, [title, el(".banners", others)], sizing_mode="stretch_width", margin=(0, 0, 6, 0))
        browsing = Browsing(state.tasks, "dialog")
        rows = pn.Column(
            Filters(browsing), Grid(browsing, sizing_mode="stretch_width", height=340), sizing_mode="stretch_width"
        )
        dialog.ask("A run's rows", head, rows, confirm="Open the table as it is now", action=open_table, wide=True)
        await browsing.show(result)
        ids = tuple(dict.fromkeys(o.rule.id for o in wanted if o.failing))
        dated = (
            ValueFilter(o.rule.partition_by, *end) for o in wanted[:1] if period[:1].isdigit() for end in _ends(period)
        )
        grouped = (
            group_filter(result.table, o.rule.group_by, g.values) for o in wanted for g in o.groups if g.label == group
        )
        await browsing.only(
            rule_ids=ids * (len(wanted) < len(result.outcomes)),
            violations="any" * bool(ids),
            values=(*dated, *next(grouped, ())),
        )


def _ends(period: str) -> list[tuple[str, str]]:
    own = Period.of(period)
    return [(">=", str(own.start)), ("<", str(own.moved(1).start))]

"""One rule's failures after each step, with the rows that a step brings in."""

from collections.abc import Iterator

import panel as pn

from workbench.flows.tracing import Stop
from workbench.reports.nodes import Child, button, el
from workbench.rules.filters import Picked
from workbench.ui.browsing import Browsing
from workbench.ui.dialogs import Dialog
from workbench.ui.filters import Filters
from workbench.ui.grid import Grid
from workbench.ui.markup import Markup, banner
from workbench.ui.pages import listed
from workbench.ui.workflows.state import Editing


async def show_trace(state: Editing, dialog: Dialog, id: str) -> None:
    browsing = Browsing(state.tasks, "dialog")

    async def show(number: int, only_new: bool) -> None:
        stop = found.stops[number]
        assert stop.result is not None
        await browsing.show(stop.result)
        picked = (
            Picked("", f"brought in by {stop.step}", stop.new_rows, stop.result.table.version)
            if only_new and stop.new_rows
            else None
        )
        await browsing.only(rule_ids=(found.rule_id,), values=(picked,) if picked else ())
        rows.visible = True
        caption.draw(el("h2", f"After {stop.step}"))

    def line(number: int, stop: Stop) -> Iterator[Child]:
        def figure(count: int, only_new: bool) -> Child:
            send = {"action": "show", "number": number, "only_new": only_new}
            words = f"{count:,} {'brought in by' if only_new else 'failed after'} {stop.step}"
            can_show = count and stop.result and stop.result.failing
            return button(".link", f"{count:,}", send=send, aria_label=words) if can_show else f"{count:,}"

        yield el("b", stop.step) if stop.brought_in else stop.step
        yield f"{stop.rows:,}"
        if stop.failed is None:
            yield from ("–", "–", "–", el("span.soft", stop.why_not))
        else:
            bar = el(".share.error", el("span.track", el("span", style=f"width:{stop.failed / most:.1%}")))
            yield from (figure(stop.failed, False), f"{stop.waived:,}", figure(stop.brought_in, True), bar)

    steps = Markup({"show": show}, el(".empty", "Checking the rule after each step…"), sizing_mode="stretch_width")
    caption = Markup(sizing_mode="stretch_width")
    grid = Grid(browsing, sizing_mode="stretch_width", height=260)
    rows = pn.Column(caption, Filters(browsing), grid, sizing_mode="stretch_width", visible=False)
    dialog.ask("Which step broke it?", steps, rows, wide=True)
    with state.tasks.reporting(lambda message: steps.draw(banner("error", message))):
        found = await state.trace(id)
        most = max([1, *(stop.failed or 0 for stop in found.stops)])
        head = ("After", "Rows", "Failed", "Waived", "Brought in", "")
        table = listed(head, (line(*pair) for pair in enumerate(found.stops)))
        steps.draw(banner("warning" if found.steps else "valid", found.headline()), el(".figures-table", table))

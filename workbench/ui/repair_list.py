"""The steps that would help with a violated rule. One click adds one to the table's workflow."""

from functools import partial

from workbench.reports.nodes import button, el
from workbench.ui.dialogs import Dialog
from workbench.ui.markup import Markup, banner


async def offer_repairs(dialog: Dialog, id: str) -> None:
    state, added = dialog.state, list[int]()
    table, workflow = state.entry.name, ""
    if state.as_saved:
        state.tasks.tell(
            "These flags were saved with the view. Mend the table or the workflow that it comes from.", "info"
        )
        return

    async def add(number: int) -> None:
        nonlocal workflow
        with state.tasks.reporting(dialog.complain):
            if number not in added:
                added.append(number)
                workflow = (
                    await state.tasks.run("", partial(state.home.workflows.mend, table, found[number].step))
                ).name
                draw()

    def show_workflow() -> None:
        dialog.close()
        state.wanted_workflow = workflow

    def draw() -> None:
        cards = (
            el(
                ".rule.suggestion.row",
                el(".grow", el(".wording", str(repair)), el("p.soft", repair.effect)),
                el("span.chip.valid", "added")
                if n in added
                else button(".plain", "Add", send={"action": "add", "number": n}, aria_label=f"Add {repair.title}"),
            )
            for n, repair in enumerate(found)
        )
        about = el(
            "p.soft", f"Each was tried by itself on all of {table}, with all of its rules. The table stays as it is."
        )
        done = banner(
            "valid", f"Added to the workflow {workflow}.", button(".plain", "Open it", send={"action": "open"})
        )
        nothing = el(
            ".empty", f"No step that was tried clears a violation of {id}. Correct the cells, or write a formula."
        )
        listing.draw([about, el(".listed", cards)] if found else nothing, done if workflow else None)

    listing = Markup({"add": add, "open": show_workflow}, el(".empty", "Trying steps…"), sizing_mode="stretch_width")
    dialog.ask("Steps that would help", listing)
    with state.tasks.reporting(dialog.complain):
        found = await state.tasks.run("Trying steps", partial(state.home.repairs, table, id), "dialog")
        draw()

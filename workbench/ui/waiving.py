"""The dialog that waives a rule for a row."""

from functools import partial

import panel_material_ui as pmui

from workbench.core.errors import RuleError
from workbench.core.words import counted
from workbench.rules.waivers import MOST_WAIVERS
from workbench.ui import forms
from workbench.ui.dialogs import Dialog, words


def waive(dialog: Dialog, id: str, row: int) -> None:
    """`row` counts from 1."""
    state, result = dialog.state, dialog.state.browsing.result
    shown = state.browsing.selected & result.open_by_rule[id]
    reason = forms.text_input("Reason", placeholder="Why this is fine")
    owner = forms.text_input("Owner", state.home.user, disabled=bool(state.home.catalog.store.account))
    until = forms.text_input("Until", placeholder="2027-03-31", helper_text="The last day on which it holds. Optional.")
    every = pmui.Switch(
        label=f"All {counted(len(shown), 'row')} that fail it under the filters",
        visible=1 < len(shown) <= MOST_WAIVERS,
        size="small",
        margin=6,
    )

    async def save() -> None:
        if not reason.value_input.strip():
            raise RuleError("Give a reason, for whoever meets this row next.")
        rows = [number + 1 for number in shown] if every.value else [row]
        about = {"reason": reason.value_input, "owner": owner.value_input, "until": until.value_input}
        made = await state.change("Waiving", partial(state.home.triage.waive, result, id, rows=rows, **about))
        undo = partial(state.withdraw_waiver, *(waiver.id for waiver in made))
        state.tasks.tell(f"Waived {id} for {counted(len(rows), 'row')}.", "valid", undo)

    about = words(
        f"Row {row:,} fails {id}: {result.outcomes_of(id)[0].rule.wording}. Waived, it still counts as failed, but not "
        "towards the rule's status or for routing. The waiver lapses if a cell that the rule reads changes."
    )
    dialog.ask("Waive this violation", about, reason, owner, until, every, confirm="Waive", action=save)

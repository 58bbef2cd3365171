"""What the page hands back as a file."""

from functools import partial
from typing import Any

import panel_material_ui as pmui

from workbench.core import specs
from workbench.core.errors import RuleError
from workbench.core.table import Note
from workbench.core.words import counted, listing
from workbench.rules.result import NO_RULES
from workbench.sources.row_sets import numbers
from workbench.ui import forms
from workbench.ui.dialogs import Dialog, words
from workbench.ui.profiling import Profiling
from workbench.ui.transfers import Transfers

FORMATS = {"Excel": ".xlsx", "CSV": ".csv", "Parquet": ".parquet"}


class Downloads:
    def __init__(self, dialog: Dialog, transfers: Transfers) -> None:
        self._dialog, self._state, self._transfers = dialog, dialog.state, transfers

    def export(self) -> None:
        browsing = self._state.browsing
        result, selected = browsing.result, browsing.selected
        choices = {
            f"All {counted(result.table.rows, 'row')}": "all",
            f"The {counted(result.failed_rows, 'failing row')}": "failing",
        }
        if filtered := len(selected) < result.table.rows:
            choices[f"The {counted(len(selected), 'row')} of the grid's filter"] = "filtered"
        rows = pmui.RadioBoxGroup(
            options=choices, value="filtered" if filtered else "all", inline=False, margin=(0, 0, 8, 6)
        )
        form = pmui.Select(label="Format", options=FORMATS, **forms.SMALL)
        about = words(
            "The workbook is for the owner of the data: bad cells are filled, with their reasons. "
            "When it comes back corrected, drop it on this page."
        )
        form.param.watch(lambda event: about.param.update(visible=event.new == ".xlsx"), "value")

        async def write() -> None:
            if browsing.result.table is not result.table:
                raise RuleError("The table has changed since this was opened. Close it, and export again.")
            await self._write(form.value, rows=numbers(selected) + 1 if rows.value == "filtered" else rows.value)

        self._dialog.ask("Export", rows, form, about, confirm="Download", action=write)

    async def failures(self, suffix: str, rule: str) -> None:
        await self._write(suffix, rule=rule)

    async def _write(self, suffix: str, *, rows: Any = "all", rule: str | None = None) -> None:
        state, table = self._state, self._state.browsing.result.table
        path = self._transfers.new_path(table.name + f".{rule}" * bool(rule) + suffix)

        def write() -> list[Note]:
            result = (
                state.browsing.result
                if state.as_saved
                else state.home.check(table, stored=True, clock=state.clock, record=False)
            )
            broken = [outcome.name for outcome in result.outcomes if not outcome.ran]
            if rule is None and not result.complete:  # its flags would pass unchecked rows as clean
                raise RuleError(
                    f"Mend or deactivate {listing(broken)} first, which did not run." if broken else NO_RULES
                )
            return result.save(path, rows=rows, rule=rule)

        notes = await state.tasks.run("Writing the file", write, "dialog")
        await self._transfers.download(path)
        path.unlink()
        if notes:
            state.tasks.tell(" ".join(note.message for note in notes), "info")

    async def profile(self, profiling: Profiling) -> None:
        tasks, path = self._state.tasks, self._transfers.new_path(f"{self._state.entry.name}.profile.html")
        with tasks.reporting():
            await tasks.run(
                "Writing the report", partial(profiling.profile.save, path, comparison=profiling.comparison)
            )
            await self._transfers.download(path)

    async def rules(self) -> None:
        state, name = self._state, self._state.entry.name
        with state.tasks.reporting():
            path = self._transfers.new_path(f"{name}.rules.yaml")
            rules = state.entry.view["rules"] if state.as_saved else state.home.rulebook.read(name).spec()
            if state.home.catalog.is_limited(name):  # a waiver quotes its row
                rules = {key: value for key, value in rules.items() if key != "waivers"}
            path.write_text(specs.dumps(rules), encoding="utf-8")
            await self._transfers.download(path)

    async def rule_csv(self) -> None:
        with self._state.tasks.reporting():
            await self._transfers.download(self._state.home.rule_csv(self._state.entry.name))

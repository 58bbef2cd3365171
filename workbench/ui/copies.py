"""Copying and comparing, and a verification as a summary and as JSON."""

import json
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.connections.databases import MODES
from workbench.core.errors import ReadError, UnverifiedError
from workbench.core.verification import VERIFIED, headline
from workbench.reports.nodes import Child, el
from workbench.ui import forms
from workbench.ui.browsing import Browsing
from workbench.ui.dialogs import Dialog, words
from workbench.ui.filters import Filters
from workbench.ui.grid import Grid
from workbench.ui.markup import Markup, banner
from workbench.ui.pages import listed
from workbench.ui.verdicts import status_chip
from workbench.workspace import copying

_EXAMPLES = "A path, a table of the workspace, or as in warehouse://sales.orders"
_ROW: dict[str, Any] = {"sizing_mode": "stretch_width", "styles": {"gap": "8px"}}


def as_json(facts: object) -> Child:
    return el(
        "details.breakdown",
        el("summary", "As JSON"),
        el("pre.sql.code", json.dumps(facts, indent=2, ensure_ascii=False)),
    )


def verifications(found: list[dict[str, Any]]) -> Child:
    def row(facts: dict[str, Any]) -> list[Child]:
        verdict = facts["dataConsistencyVerification"]
        result, inconsistent = verdict["VerificationResult"], verdict["InconsistentData"]
        tone = {"Found": "error", "Skipped": "warning"}.get(inconsistent, "valid" if result == VERIFIED else "info")
        label = {"Found": "Differs", "Skipped": f"{result}, some skipped"}.get(inconsistent, result)
        keys = (
            ("rowsRead", "rowsCopied", "rowsSkipped")
            if "rowsRead" in facts
            else ("filesRead", "filesWritten", "filesSkipped")
        )
        about = verdict.get("reason") or (f"Log: {facts['logFilePath']}" if facts["logFilePath"] else None)
        counts = (f"{facts[key]:,}" for key in keys)
        return [[facts["target"], el(".soft", about)], status_chip(tone, label), *counts, f"{facts['dataWritten']:,}"]

    head = ("Target", "Verification", "Read", "Written", "Skipped", "Bytes written")
    return [listed(head, map(row, found)), as_json(found)] if found else None


def copy(dialog: Dialog) -> None:
    state, answer = dialog.state, Markup(sizing_mode="stretch_width")
    source, target = (forms.text_input(label, placeholder=_EXAMPLES) for label in ("Source", "Target"))
    modes = {f"{mode}: {meaning}": mode * (mode != "create") for mode, meaning in MODES.items()}
    mode = pmui.Select(label="For a database's table", options=modes, value="", **forms.SMALL)
    tolerant = pmui.Switch(label="Skip and log bad files and incompatible rows", size="small", margin=(7, 6))

    async def run() -> None:
        answer.draw()
        ends = source.value_input.strip(), target.value_input.strip()
        work = partial(copying.copy, *ends, mode=mode.value, fault_tolerance=tolerant.value, workspace=state.home)
        try:
            done = await state.tasks.run("Copying", work)
        except UnverifiedError as error:
            if not (done := error.verification):
                raise
        facts, tone = done.to_dict(), {0: "valid", 1: "warning"}.get(done.exit_code, "error")
        answer.draw(banner(tone, "\n".join([headline(facts), *done.notes])), verifications([facts]))

    about = words("Copies a file, a folder or a table, and reads the copy back before it takes the target's place.")
    dialog.ask("Copy", about, pn.Row(source, target, **_ROW), mode, tolerant, answer, beside={"Copy": run}, wide=True)


class Verify:
    def __init__(self, dialog: Dialog, source: str = "", key: tuple[str, ...] = ()) -> None:
        self._state, self._answer = dialog.state, Markup(sizing_mode="stretch_width", margin=(0, 0, 6, 0))
        self._source = forms.text_input("Source", source, placeholder=_EXAMPLES)
        self._target = forms.text_input("Target", placeholder=_EXAMPLES)
        self._key = forms.text_input("Key", ", ".join(key), placeholder="order_id, line", max_width=200)
        self._browsing = Browsing(self._state.tasks, "dialog")
        grid = Grid(self._browsing, flags=False, sizing_mode="stretch_width", height=290)
        self._rows = pn.Column(Filters(self._browsing), grid, sizing_mode="stretch_width", visible=False)
        inputs = pn.Row(self._source, self._target, self._key, **_ROW)
        dialog.ask("Verify a copy", inputs, self._answer, self._rows, beside={"Compare": self._compare}, wide=True)

    async def _compare(self) -> None:
        self._answer.draw()
        self._rows.visible = False
        ends = self._source.value_input.strip(), self._target.value_input.strip()
        if not all(ends):
            raise ReadError("Give the source and the target.")
        key = [name.strip() for name in self._key.value_input.split(",") if name.strip()]

        def work() -> tuple[Any, dict[str, Any], Any]:
            found = copying.verify(*ends, key, workspace=self._state.home)
            return found, found.to_dict(), found.result if found.rows and any(found.rows.counts.values()) else None

        found, facts, result = await self._state.tasks.run("Comparing", work, "dialog")
        files = [[file["name"], file["status"]] for file in found.files if file["status"] != "same" and not found.rows]
        said = banner("valid" if found.same else "error", "\n".join([found.headline(), *found.notes]))
        self._answer.draw(
            el(".banners", said),
            el(".listed", listed(("File", "In the target"), files)) if files else None,
            as_json(facts),
        )
        if result:
            await self._browsing.show(result)
            self._rows.visible = True

"""The dialogs for corrections: reviewing new ones, and the list of those that were made."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from workbench.core.errors import WorkspaceError
from workbench.core.words import counted, listing
from workbench.reports.nodes import Child, Node, button, el
from workbench.reports.profile_parts import visible
from workbench.sources.edits import Change
from workbench.sources.read import source_stamp
from workbench.ui.dialogs import Dialog
from workbench.ui.markup import Markup, banner, icon, icon_button
from workbench.ui.monitoring.runs import when
from workbench.ui.tasks import soon
from workbench.workspace.corrections import APPLIES, Correction
from workbench.workspace.importing import source_has_changed
from workbench.workspace.review import Effect, Review

PAGE = 100


def _text(text: str | None, selector: str = "") -> Node:
    return (
        el("td.soft", el("i", "blank")) if text is None else el(f"td{selector}", visible(text, 60), title=text[:2_000])
    )


def _pager(page: int, total: int) -> Iterator[Child]:
    if total > PAGE:
        pages = -(-total // PAGE)
        yield el("span.soft", f"{page * PAGE + 1:,} to {min((page + 1) * PAGE, total):,} of {total:,}")
        yield icon_button("previous", "Previous changes", action="page", page=(page - 1) % pages)
        yield icon_button("next", "Next changes", action="page", page=(page + 1) % pages)


async def review_workbook(dialog: Dialog, path: Path) -> None:
    state = dialog.state

    def work() -> Review:
        # Against the source as it is now, or a cell that has changed there would pass for no conflict.
        def against(table: str) -> Review:
            found = state.home.review(path, table, stored=True)
            entry = state.home.catalog.entry(found.table.name)
            return (
                state.home.review(path, entry.name)
                if source_has_changed(entry) and source_stamp(entry.source)
                else found
            )

        try:
            return against("")
        except WorkspaceError:  # it was exported from a file or under another name, so the open table may be meant
            if state.entry is None:
                raise
            return against(state.entry.name)

    with state.tasks.reporting():
        found = await state.tasks.run(f"Reading {path.name}", work, "dialog")
        await state.open(found.table.name)
        ReviewDialog(dialog, found)


async def review_typed(dialog: Dialog) -> None:
    state = dialog.state
    with state.tasks.reporting():
        work = partial(state.home.review, state.typed.cells, state.entry.name, stored=True)
        found = await state.tasks.run("Comparing", work, "dialog")
        if found.table is not state.browsing.result.table:  # the rows' numbers are those of the version on the page
            raise WorkspaceError("The table has just changed. Look at the typed cells again, and then save them.")
        ReviewDialog(dialog, found, state.typed.discard)


class ReviewDialog:
    def __init__(self, dialog: Dialog, review: Review, saved: Callable[[], None] = lambda: None) -> None:
        self._dialog, self._state, self._review, self._saved = dialog, dialog.state, review, saved
        self._changes = sorted(review.changes, key=lambda change: not change.conflict)
        self._taken = {n for n, change in enumerate(self._changes) if not change.conflict}
        self._effect: Effect | None = None
        self._page = self._turn = 0
        handlers: dict[str, Any] = {"toggle": self._toggle, "conflicts": self._settle, "page": self._go}
        self._view = Markup(handlers, sizing_mode="stretch_width")
        dialog.ask("Review the corrections", self._view, confirm="Accept corrections", action=self._accept, wide=True)
        self._changed()

    def _chosen(self) -> list[Change]:
        return [change for n, change in enumerate(self._changes) if n in self._taken]

    def _toggle(self, place: int) -> None:
        self._taken ^= {place}
        self._changed()

    def _settle(self, take: bool) -> None:
        conflicts = {n for n, change in enumerate(self._changes) if change.conflict and change.row}
        self._taken = self._taken | conflicts if take else self._taken - conflicts
        self._changed()

    def _go(self, page: int) -> None:
        self._page = page
        self._draw()

    def _changed(self) -> None:
        self._effect, self._turn = None, self._turn + 1
        self._draw()
        soon(partial(self._count, self._turn))

    async def _count(self, turn: int) -> None:
        await asyncio.sleep(0.15)
        if turn == self._turn:
            with self._state.tasks.reporting(self._dialog.complain):
                work = partial(self._review.effect, self._chosen())
                effect = await self._state.tasks.run("Checking the corrected table", work, "dialog")
                if turn == self._turn:
                    self._effect = effect
                    self._draw()

    def _draw(self) -> None:
        review, effect = self._review, self._effect
        notes = (banner("info", note) for note in review.notes)
        if not self._changes:
            self._view.draw(el("p", f"No cell differs from {review.table.name}."), notes)
            return
        whole = (
            [
                f"{word} {listing(side[0])}"
                for word, side in (("mends", effect.cleared), ("breaks", effect.created))
                if side.get(0)
            ]
            if effect
            else []
        )
        about = (
            f"{len(self._taken):,} of {counted(len(self._changes), 'changed cell')} chosen for {review.table.name}: "
        )
        head = el(
            "tr",
            (
                el("th", name)
                for name in (
                    "Take",
                    "Row",
                    "Column",
                    "In the table",
                    "New",
                    "The row",
                    "Conflict" * bool(review.conflicts),
                )
            ),
        )
        self._view.draw(
            el(
                ".row",
                el(
                    "p.grow",
                    about,
                    el("b.effect", str(effect) if effect else "counting…"),
                    f". On the whole table it {listing(whole)}." if whole else None,
                ),
                _pager(self._page, len(self._changes)),
            ),
            self._conflicts(),
            notes,
            el(
                ".listed",
                el("table.changes", head, map(self._line, range(len(self._changes))[self._page * PAGE :][:PAGE])),
            ),
            el("p.soft", "They become a new version of the table, and can be undone. Its source is not touched."),
        )

    def _conflicts(self) -> Node | None:
        if not (count := len(self._review.conflicts)):
            return None
        choices = (("Take the new cells", True), ("Keep the table's", False))
        buttons = (button(".plain", words, send={"action": "conflicts", "take": take}) for words, take in choices)
        return banner(
            "warning", f"{counted(count, 'change is', 'changes are')} in conflict. Tick those to take.", buttons
        )

    def _line(self, place: int) -> Node:
        change, taken, effect = self._changes[place], place in self._taken, self._effect
        label = f"Take {change.column} of row {change.row}"
        tick = button(
            ".tick",
            icon("valid"),
            send={"action": "toggle", "place": place},
            role="checkbox",
            aria_checked=str(taken).lower(),
            aria_label=label,
        )
        sides = (
            (("valid", "clears", effect.cleared), ("error", "now fails", effect.created)) if effect and taken else ()
        )
        chips = (
            el(f"span.chip.{tone}", f"{word} {', '.join(side[change.row])}")
            for tone, word, side in sides
            if change.row and side.get(change.row)
        )
        return el(
            "tr",
            el("td", tick if change.row else None),
            el("td", f"{change.row:,} " if change.row else "", el("span.soft", change.about)),
            el("td", change.column),
            _text(change.old) if change.row else el("td"),
            _text(change.new, ".new"),
            el("td", el(".row.wrap", chips)),
            el("td.toned.warning", change.conflict),
        )

    async def _accept(self) -> None:
        state, chosen, name = self._state, self._chosen(), self._review.table.name
        if not chosen:
            if self._changes:
                raise WorkspaceError("No change is ticked.")
            return

        def save() -> int:
            state.home.correct(self._review, only=chosen)
            return state.home.corrections(name)[-1].batch.number

        number = await state.tasks.run("Saving the corrections", save)
        self._saved()
        soon(state.refresh)
        effect = f": {self._effect}" * bool(self._effect)
        state.tasks.tell(
            f"Corrected {counted(len(chosen), 'cell')}{effect}.", "valid", partial(state.undo_corrections, name, number)
        )


class CorrectionList:
    def __init__(self, dialog: Dialog) -> None:
        self._dialog, self._state, self._name = dialog, dialog.state, dialog.state.entry.name
        self._found: list[Correction] = []
        self._view = Markup({"undo": self._undo, "page": self._draw}, sizing_mode="stretch_width")
        dialog.ask("Corrections", self._view, wide=True)
        soon(self._load)

    async def _load(self) -> None:
        with self._state.tasks.reporting(self._dialog.complain):
            found = await self._state.tasks.run("Listing", partial(self._state.home.corrections, self._name), "dialog")
            self._found = sorted(found, key=lambda c: (-c.batch.number, not c.has_lapsed))
            self._draw(0)

    async def _undo(self, batch: int) -> None:
        await self._state.undo_corrections(self._name, batch)
        await self._load()

    def _draw(self, page: int) -> None:
        lines: list[Child] = [el("tr", (el("th", name) for name in ("Row", "Column", "Old", "New", "Status")))]
        for _, group in groupby(self._found[page * PAGE :][:PAGE], key=lambda c: c.batch.number):
            batch = (own := list(group))[0].batch
            made = f"Batch {batch.number}: {when(batch.at)}, by {batch.user}, {batch.source}"
            undo = button(
                ".plain",
                "Undo",
                send={"action": "undo", "batch": batch.number},
                aria_label=f"Undo batch {batch.number}",
            )
            undone = el("span.soft", f"Undone on {when(batch.undone_at)} by {batch.undone_by}")
            lines.append(
                el("tr.batch", el("td", el(".row", el("b.grow", made), undone if batch.undone_at else undo), colspan=5))
            )
            for c in own:
                tone = ".toned.warning" if c.has_lapsed else "" if c.status == APPLIES else ".soft"
                lines.append(
                    el(
                        "tr",
                        el("td", c.key),
                        el("td", c.column),
                        _text(c.old),
                        _text(c.new, ".new"),
                        el(f"td{tone}", c.status),
                    )
                )
        about = "Each is made again whenever the source is read, if its row's key and its old value are unchanged."
        nothing = el(".empty", "None yet. Double-click a cell in the grid, or drop an exported workbook on the page.")
        listed = [
            el(".row", el("p.soft.grow", about), _pager(page, len(self._found))),
            el(".listed", el("table.changes", lines)),
        ]
        self._view.draw(listed if self._found else nothing)

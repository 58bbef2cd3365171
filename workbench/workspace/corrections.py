"""The record of a table's corrections. They are laid over its source each time that is read."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.errors import WorkspaceError
from workbench.core.storage import Numbers
from workbench.core.table import Note
from workbench.core.words import counted, listing
from workbench.sources.anchors import ANCHOR, anchors_of, locate, own_columns
from workbench.sources.edits import Change, can_edit, with_edits
from workbench.sources.spelling import Spelling
from workbench.sources.table import Table
from workbench.workspace.catalog import Catalog, Entry, entry_for, write_table
from workbench.workspace.store import Transaction

APPLIES, IN_SOURCE, UNDONE = "applies", "the source has it now", "undone"


@dataclass(frozen=True)
class Batch:
    """Corrections that were accepted together."""

    number: int
    at: str
    user: str
    source: str
    key: list[str]
    anchored_by: list[str]
    cells: list[dict[str, Any]]
    undone_at: str = ""
    undone_by: str = ""


@dataclass(frozen=True)
class Correction:
    batch: Batch
    row: int | None
    """Where it is now, from 1."""
    key: str
    """The row's key or, where it had none of its own, its number then."""
    column: str
    old: str | None
    new: str | None
    status: str
    """`applies`, or why it does not."""
    exported: str = ""

    @property
    def has_lapsed(self) -> bool:
        return self.status not in (APPLIES, IN_SOURCE, UNDONE)

    def spec(self) -> dict[str, Any]:
        who = {key: getattr(self.batch, key) for key in ("at", "user", "source", "undone_at", "undone_by")}
        return (
            {key: value for key, value in vars(self).items() if key != "exported"} | {"batch": self.batch.number} | who
        )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def batches(catalog: Catalog, name: str) -> list[Batch]:
    found = catalog.store.rows("SELECT batch FROM corrections WHERE key = ? ORDER BY number", name.lower())
    return [Batch(**json.loads(text)) for (text,) in found]


def record(transaction: Transaction, name: str, batch: Batch) -> None:
    transaction.execute(
        "INSERT OR REPLACE INTO corrections VALUES (?, ?, ?)", [name.lower(), batch.number, json.dumps(vars(batch))]
    )


def new_batch(
    number: int, as_read: Table, key: tuple[str, ...], changes: Sequence[Change], source: str, user: str
) -> Batch:
    rows = np.array([(change.row or 0) - 1 for change in changes])
    anchors, texts = anchors_of(as_read, rows, key).tolist(), _Texts(as_read, rows)
    cells = [
        {
            "anchor": list(anchor),
            "key": ", ".join(f"{name} {texts.at(row, name)}" for name in key) if anchor[0] else f"row {row + 1:,}",
            **{part: getattr(change, part) for part in ("column", "old", "new", "meaning", "exported")},
        }
        for change, row, anchor in zip(changes, rows.tolist(), anchors, strict=True)
    ]
    return Batch(number, _now(), user, source, list(key), list(own_columns(as_read)), cells)


def anchor_by(catalog: Catalog, name: str, key: tuple[str, ...]) -> None:
    """A key that is declared later protects the corrections that have been made, too."""
    as_read, again = catalog.table(catalog.entry(name).as_read), []
    for batch in batches(catalog, name):
        rows = _rows_of(as_read, batch)
        if batch.key != list(key) and (rows >= 0).all():
            changes = [
                Change(row + 1, **{k: v for k, v in cell.items() if k not in ("anchor", "key")})
                for row, cell in zip(rows.tolist(), batch.cells, strict=True)
            ]
            again.append((batch, new_batch(0, as_read, key, changes, "", "")))
    with catalog.store.transaction() as transaction:
        current = batches(catalog, name)
        for batch, new in (pair for pair in again if pair[0] in current):
            record(transaction, name, replace(batch, key=new.key, anchored_by=new.anchored_by, cells=new.cells))


def _rows_of(as_read: Table, batch: Batch) -> Numbers:
    anchors = np.array([tuple(cell["anchor"]) for cell in batch.cells], ANCHOR)
    return locate(as_read, anchors, tuple(batch.key), tuple(batch.anchored_by))[0]


def undone(known: Sequence[Batch], number: int | None, name: str, user: str) -> Batch:
    standing = [batch for batch in known if not batch.undone_at]
    if not standing:
        raise WorkspaceError(f"{name} has no corrections to undo.")
    for batch in reversed(standing):
        if number in (None, batch.number):
            return replace(batch, undone_at=_now(), undone_by=user)
    raise WorkspaceError(
        f"{name} has no batch {number} to undo. It has {listing([batch.number for batch in standing])}."
    )


class _Texts:
    """Some rows' cells, as typed."""

    def __init__(self, table: Table, rows: Any) -> None:
        wanted = np.unique(rows)
        self._table, self._places = table, {row: at for at, row in enumerate(wanted.tolist())}
        self._cells = table.pick(wanted).as_typed()

    def at(self, row: int, name: str) -> str | None:
        return self._cells[self._table.column(name).name][self._places[row]].as_py()  # type: ignore[no-any-return]


def replayed(as_read: Table, known: Sequence[Batch]) -> list[Correction]:
    """In the order that they were made. One applies if its row is found, and its cell still has the old value."""
    places = [_rows_of(as_read, batch) for batch in known]
    if not places:
        return []
    texts, made, found = _Texts(as_read, (rows := np.concatenate(places))[rows >= 0]), dict[Any, Any](), []
    spellings: dict[str, Spelling] = {}
    for batch, own in zip(known, places, strict=True):
        for cell, row in zip(batch.cells, own.tolist(), strict=True):
            column, new = as_read.find(cell["column"]), cell["new"]
            if column and column.reading and cell["meaning"] and not column.undecided:
                new = spellings.setdefault(column.name, Spelling(as_read, column)).of_meaning(
                    cell["meaning"], cell["old"]
                )
            if batch.undone_at:
                status = UNDONE
            elif column is None or not can_edit(column):
                status = "the column is gone"
            elif cell["meaning"] and column.undecided:
                status = "the column is undecided"
            elif row < 0:
                status = (
                    "the row is gone, or its key is repeated"
                    if cell["anchor"][0]
                    else "the row has changed, or is gone"
                )
            elif (now := made.get((row, column.name), texts.at(row, column.name))) == cell["old"]:
                status, made[row, column.name] = APPLIES, new
            else:
                status = IN_SOURCE if now == new else f"the cell is {'blank' if now is None else f'“{now[:60]}”'} now"
            name = column.name if column else cell["column"]
            found.append(
                Correction(
                    batch, row + 1 if row >= 0 else None, cell["key"], name, cell["old"], new, status, cell["exported"]
                )
            )
    return found


def with_corrections(entry: Entry, as_read: Table, known: Sequence[Batch], path: Path) -> Entry:
    """`entry` is that of the table as it was read. If any correction applies, the new rows are stored at `path`."""
    found = replayed(as_read, [batch for batch in known if not batch.undone_at])
    edits = {(c.row - 1, c.column): c.new for c in found if c.row and c.status == APPLIES}
    if not found:
        return entry
    source = _Texts(as_read, np.array([row for row, _ in edits], np.int64))
    edits = {place: text for place, text in edits.items() if text != source.at(*place)}  # not those that were put back
    table, notes = write_table(with_edits(as_read, edits), path) if edits else as_read, []
    if edits:
        rows = tuple(sorted({row + 1 for row, _ in edits}))
        notes.append(
            Note(
                "corrected",
                f"{counted(len(edits), 'cell differs', 'cells differ')} from the source, by corrections.",
                rows,
            )
        )
    if lapsed := [correction for correction in found if correction.has_lapsed]:
        some = listing([f"{c.column} of {c.key} ({c.status})" for c in lapsed], most=3)
        notes.append(
            Note(
                "lapsed",
                f"{counted(len(lapsed), 'correction no longer applies', 'corrections no longer apply')}: {some}.",
            )
        )
    corrected = entry_for(entry.name, replace(table, notes=(*table.notes, *notes)))
    return replace(corrected, connection=entry.connection, origin=entry.origin | {"as_read": asdict(entry)})

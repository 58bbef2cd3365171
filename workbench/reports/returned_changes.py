"""The edits in a returned workbook, set against the table as it is now."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.core.errors import ReadError
from workbench.core.storage import Numbers
from workbench.core.table import Column
from workbench.core.words import listing
from workbench.reports.export_record import as_compared, checksums
from workbench.reports.returned import Edited, Returned, as_exported
from workbench.sources.anchors import locate
from workbench.sources.edits import Change, can_edit, row_labels
from workbench.sources.spelling import Spelling, meaning_of
from workbench.sources.table import Table
from workbench.targets.excel_cells import CELL_CHARACTERS, CUT, MILLISECONDS_A_DAY, Cell, excel_cells, from_days

Earlier = Mapping[tuple[str, str], int]
"""The rows (from 0) of corrections that have been accepted, by where each came from and its column."""


def changes_in(returned: Returned, table: Table, earlier: Earlier) -> tuple[list[Change], list[str]]:
    """The changed cells, and what cannot be taken over."""
    comparing = _Comparing(returned, table)
    return comparing.changes(earlier), list(dict.fromkeys([*returned.notes, *comparing.notes]))


class _Comparing:
    def __init__(self, returned: Returned, table: Table) -> None:
        self._returned, self._table, self.notes = returned, table, list[str]()
        export = returned.export
        self._own = {n: table.column(name) for n, name in enumerate(export.names) if table.find(name)}
        if len(self._own) * 2 <= len(export.anchored_by):
            raise ReadError(f"{returned.name} was exported from {export.table}, and {table.name} has other columns.")
        self._spellings = {n: Spelling(table, column) for n, column in self._own.items()}

    def _origin(self, at: int) -> str:
        return f"{self._returned.export.id} {self._returned.rows[at]}"

    def changes(self, earlier: Earlier) -> list[Change]:
        returned, table, export = self._returned, self._table, self._returned.export
        edits, known = list(returned.edited), {}
        # In a workbook that is sent again, a cell may have been put back to what it was.
        places = {self._origin(at): at for at in range(len(returned.rows))} if earlier else {}
        typed_over = {(edited.at, n) for edited in edits for n in edited.values}
        for (origin, name), row in earlier.items():
            if (at := places.get(origin)) is not None:
                known[at], cells = row, returned.cells(at)
                back = {n: cells[n] for n in cells if export.names[n] == name and (at, n) not in typed_over}
                edits.append(Edited(at, back, "it undoes a correction that came from this workbook"))
        if not edits:
            return []
        rows, same = locate(table, returned.anchors, tuple(export.key), tuple(export.anchored_by))
        rows[list(known)] = list(known.values())
        self._guess_by_place(rows)
        wanted = np.unique([rows[edited.at] for edited in edits if rows[edited.at] >= 0]).astype(np.int64)
        piece, labels = table.pick(wanted), row_labels(table, wanted.tolist(), export.key)
        typed, exported = piece.as_typed().to_pydict(), dict(zip(piece.names, excel_cells(piece), strict=True))
        found = []
        for edited in edits:
            row, at = int(rows[edited.at]), int(np.searchsorted(wanted, rows[edited.at]))
            for n, column, value in self._takeable(edited):
                old, now = (typed[column.name][at], exported[column.name][at]) if row >= 0 else (None, None)
                change = Change(row + 1 or None, column.name, old, self._spellings[n].of(value, old))
                if row < 0:
                    gone = f"row {returned.rows[edited.at] + 1:,} of the export is no longer in the table"
                    found.append(replace(change, conflict=gone))
                elif change.new != old and not self._is_same(as_exported(value), now, column):
                    conflict = (
                        edited.doubt
                        or _doubt(value, change)
                        or ("" if same[edited.at] else self._since(n, edited.at, now))
                    )
                    origin, meaning = self._origin(edited.at), meaning_of(value)
                    found.append(
                        replace(change, conflict=conflict, about=labels[row], meaning=meaning, exported=origin)
                    )
        return sorted(dict.fromkeys(found), key=lambda change: (change.row or 0, table.names.index(change.column)))

    def _takeable(self, edited: Edited) -> Iterator[tuple[int, Column, Any]]:
        for n, value in edited.values.items():
            name, column = self._returned.export.names[n], self._own.get(n)
            if column is None or not can_edit(column):
                self.notes.append(f"Changes to {name} are not taken over: the table has no such column to type in.")
            elif column.reading and column.undecided and meaning_of(value):
                choices = listing(column.reading.choices, "or")
                self.notes.append(f"Changes to {name} are not taken over until you say how it is read: {choices}.")
            else:
                yield n, column, _as_date(value) if column.type.is_temporal else value

    def _since(self, n: int, at: int, now: Cell) -> str:
        what = "the row" if checksums([now])[0] == self._returned.sums[n, at] else "this cell"
        return f"{what} has changed since the export"

    def _is_same(self, theirs: Cell, ours: Cell, column: Column) -> bool:
        """Or as near as the file's format keeps it: .ods has hundredths of seconds, and no control characters."""
        lossy = self._returned.name.lower().endswith(".ods")
        if isinstance(theirs, float) and isinstance(ours, float) and column.type.is_temporal:
            return abs(theirs - ours) * MILLISECONDS_A_DAY < (10.5 if lossy else 0.9)
        if lossy and isinstance(theirs, float) and isinstance(ours, float) and column.type.is_floating:
            return math.isclose(theirs, ours, rel_tol=1e-13, abs_tol=1e-19)
        if lossy and isinstance(ours, str):
            ours = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f]", "", ours)
        return as_compared(theirs) == as_compared(ours)

    def _guess_by_place(self, rows: Numbers) -> None:
        """A changed row without a key is looked for where its neighbours have gone. Most of its cells must agree."""
        returned, table, own = self._returned, self._table, self._own
        placed, taken = np.flatnonzero(rows >= 0), set(rows.tolist())

        def candidates(at: int) -> list[int]:
            nearest = placed[max(int(np.searchsorted(placed, at)) - 1, 0) :][:2]
            shifts = dict.fromkeys([*(rows[nearest] - returned.rows[nearest]).tolist(), 0])
            moved = (int(returned.rows[at]) + shift for shift in shifts)
            return [row for row in moved if 0 <= row < table.rows and row not in taken]

        tried = {
            e.at: candidates(e.at) for e in returned.edited if rows[e.at] < 0 and not returned.anchors["key"][e.at]
        }
        wanted = np.unique([row for some in tried.values() for row in some]).astype(np.int64)
        cells = dict(zip(table.names, excel_cells(table.pick(wanted)), strict=True))
        sums = np.array([checksums(cells[column.name]) for column in own.values()])
        # The first column is what usually tells one row from the next.
        telling = len(np.unique(returned.sums[next(iter(own))])) * 2 > len(returned.rows)
        for at, some in tried.items():
            agree = {row: sums[:, np.searchsorted(wanted, row)] == returned.sums[list(own), at] for row in some}
            best = max(agree, key=lambda row: int(agree[row].sum()), default=-1)
            if best >= 0 and agree[best].mean() >= 0.5 and (agree[best][0] if telling else agree[best].mean() >= 0.75):
                rows[at] = best


def _doubt(value: Any, change: Change) -> str:
    if (change.new or "").endswith(CUT) or len((change.old or "").encode("utf-16-le")) > 2 * CELL_CHARACTERS:
        return "the cell was cut in the workbook"
    return "a spreadsheet keeps only 15 digits" * (type(value) in (int, float) and 1e15 <= abs(value) < 1e25)


def _as_date(value: Any) -> Any:
    """A date whose cell has lost its format is a number of days."""
    if type(value) in (int, float) and 10_000 <= value < 2_958_466:
        return from_days(value)
    return value

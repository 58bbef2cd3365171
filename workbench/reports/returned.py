"""An exported workbook that has come back: which cells its reader changed, however it was sorted or filtered since."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook

from workbench.core.errors import ReadError
from workbench.core.jobs import checkpoint
from workbench.core.table import EXPORT_SHEET, REASONS, ROW, RULE_IDS, VIOLATIONS
from workbench.core.words import counted, listing
from workbench.reports.export_record import FORMAT, Export, as_compared, checksums, unpacked
from workbench.sources import sheet_xml
from workbench.sources.anchors import Array, locate
from workbench.sources.edits import Change, can_edit
from workbench.sources.spelling import Spelling
from workbench.sources.table import Table
from workbench.sources.workbooks import cell_texts, opened
from workbench.targets.excel_cells import CUT, DAY_OF_1970, MILLISECONDS_A_DAY, Cell, excel_cells

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)


def is_export(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES:
        return False
    try:
        with opened(path) as book:
            return EXPORT_SHEET in book.sheet_names
    except ReadError:  # whoever reads it next will say why
        return False


def _as_exported(value: Any) -> Cell:
    if isinstance(value, str | float | int):
        return value
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return round((moment - _EPOCH) / _MILLISECOND) / MILLISECONDS_A_DAY + DAY_OF_1970
    return cell_texts([value])[0]


@dataclass(frozen=True)
class _Edited:
    """A row in which some cell is not as it went out."""

    at: int
    """Its place in the export."""
    values: dict[int, Any]
    """The cells that differ, by their places among the exported columns."""
    doubt: str = ""


class Returned:
    def __init__(self, path: Path) -> None:
        self.name, self._notes = path.name, list[str]()
        self._edited: list[_Edited] = []
        try:
            if path.suffix.lower() not in SUFFIXES:
                raise ReadError(f"{path.name} is not a workbook. Corrections come back in the exported .xlsx file.")
            with opened(path) as book:
                self._read_record(book)
                self._read_rows(book, path)
        except OSError as error:
            raise ReadError(f"Cannot read {path}: {error.strerror}.") from None

    def _read_record(self, book: CalamineWorkbook) -> None:
        if EXPORT_SHEET not in book.sheet_names:
            raise ReadError(
                f"{self.name} is not a workbook that workbench exported, or only some of its sheets were copied. "
                "Make the corrections in the exported file itself."
            )
        try:
            first, *lines = (
                [str(cell) for cell in row]
                for row in book.get_sheet_by_name(EXPORT_SHEET, load_merged_cells=False).iter_rows()
            )
            self.export = Export.of(first)
            if self.export.format > FORMAT:
                raise ReadError(f"{self.name} was exported by a newer workbench. Upgrade to read it.")
            self._rows, self._anchors, self._sums = unpacked(lines, len(self.export.names))
        except (ValueError, TypeError):
            raise ReadError(
                f"The hidden sheet {EXPORT_SHEET} of {self.name} has been changed. Export it again."
            ) from None

    def _read_rows(self, book: CalamineWorkbook, path: Path) -> None:
        seen, places = Counter[int](), {row + 1: at for at, row in enumerate(self._rows.tolist())}
        sheets = 0
        for title in book.sheet_names:
            if title not in (EXPORT_SHEET, "Summary", "Violations"):
                rows: list[list[Any]] = book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                top = next(
                    (n for n, row in enumerate(rows[:50]) if ROW in row and len(set(row) & {*self.export.headers})),
                    None,
                )
                if top is not None and not title.startswith(("Query ", "Profile")):
                    formulas = sheet_xml.inspect(path, title).formulas
                    sheets += 1
                    self._read_sheet(title, sheet_xml.Hidden(formulas).restore(rows), top, set(formulas), places, seen)
        if not sheets:
            raise ReadError(
                f"{self.name} has no sheet with the column {ROW}, by which its rows are known. Put that back."
            )
        if missing := len(places) - len(seen):
            self._notes.append(
                f"{counted(missing, 'row was', 'rows were')} deleted from the workbook. The table keeps them."
            )
        copied = "the workbook has this row more than once"
        self._edited = [_Edited(row.at, row.values, copied) if seen[row.at] > 1 else row for row in self._edited]

    def _read_sheet(
        self,
        title: str,
        rows: list[list[Any]],
        top: int,
        formulas: set[tuple[int, int]],
        places: dict[int, int],
        seen: Counter[int],
    ) -> None:
        header, names = [str(cell).strip() for cell in rows[top]], self.export.headers
        if twice := [name for name in (*names, ROW) if header.count(name) > 1]:
            raise ReadError(f"The sheet {title} has {listing(twice)} more than once. Rename or delete the copy.")
        columns = {n: header.index(name) for n, name in enumerate(names) if name in header}
        if gone := [name for name in names if name not in header]:
            self._notes.append(f"{title} lacks {listing(gone)}. The table keeps what it has there.")
        if added := [name for name in header if name not in ("", *names, VIOLATIONS, RULE_IDS, REASONS, ROW)]:
            self._notes.append(f"{title} has {listing(added)}, which the export did not. That is not taken over.")
        number = header.index(ROW)
        filled = [
            (line, row)
            for line, row in enumerate(rows)
            if line > top and any(row[c] != "" for c in (number, *columns.values()))
        ]
        known = [(line, row, places[key]) for line, row in filled if (key := _whole(row[number])) in places]
        if strange := [line + 1 for line, row in filled if _whole(row[number]) not in places]:
            self._notes.append(
                f"New rows, without a {ROW} of the export, are not taken over: {title}, {listing(strange)}."
            )
        at = np.array([place for *_, place in known], np.int64)
        seen.update(at.tolist())
        theirs = []
        for done, column in enumerate(columns.values()):
            checkpoint(f"Comparing {self.name}", done / len(columns))
            theirs.append(checksums(_as_exported(row[column]) for _, row, _ in known))
        differs = np.array(theirs) != self._sums[list(columns)][:, at]
        if torn := any(map(_is_shuffled, theirs, self._sums[list(columns)], differs)):
            self._notes.append(
                f"On {title}, some columns seem to have been sorted without the others, which puts cells in the wrong "
                "rows. If so, undo that in the workbook, and sort with the filter buttons."
            )
        for n in np.flatnonzero(differs.any(axis=0)).tolist():
            line, row, place = known[n]
            changed = [pair for pair, differing in zip(columns.items(), differs[:, n], strict=True) if differing]
            doubt = "a formula in the row was never worked out" * any((line, c) in formulas for _, c in changed)
            doubt = "the cell may be in the wrong row" if torn else doubt
            self._edited.append(_Edited(place, {own: row[column] for own, column in changed}, doubt))

    def changes(self, table: Table) -> tuple[list[Change], list[str]]:
        """Against the table as it is now, and what cannot be taken over."""
        export, notes = self.export, list(dict.fromkeys(self._notes))
        own = {n: table.column(name) for n, name in enumerate(export.names) if table.find(name)}
        if len(own) * 2 <= len(export.names):
            raise ReadError(f"{self.name} was exported from {export.table}, and {table.name} has other columns.")
        touched = {n for row in self._edited for n in row.values}
        if lost := [export.names[n] for n in sorted(touched) if n not in own or not can_edit(own[n])]:
            notes.append(f"Changes to {listing(lost)} are not taken over: {table.name} has no such column to type in.")
        if not self._edited:
            return [], notes
        rows, same = locate(table, self._anchors, tuple(export.key), tuple(export.anchored_by))
        self._guess_by_place(table, rows, own)
        wanted = np.unique([rows[row.at] for row in self._edited if rows[row.at] >= 0]).astype(np.int64)
        piece = table.pick(wanted)
        typed, exported = piece.as_typed().to_pydict(), dict(zip(piece.names, excel_cells(piece), strict=True))
        spellings = {n: Spelling(table, column) for n, column in own.items()}
        found = []
        for edited in self._edited:
            row, at = int(rows[edited.at]), int(np.searchsorted(wanted, rows[edited.at]))
            for n, value in edited.values.items():
                if n not in own or not can_edit(column := own[n]):
                    continue
                value = _as_date(value) if column.type.is_temporal and not column.undecided else value
                old = typed[column.name][at] if row >= 0 else None
                new = spellings[n].of(value, old)
                if row < 0:
                    gone = f"row {self._rows[edited.at] + 1:,} of the export is no longer in the table"
                    found.append(Change(None, column.name, None, new, gone))
                elif new != old and as_compared(_as_exported(value)) != as_compared(now := exported[column.name][at]):
                    since = (
                        ""
                        if same[edited.at]
                        else "the row"
                        if checksums([now])[0] == self._sums[n, edited.at]
                        else "this cell"
                    )
                    cut = "the cell was cut in the workbook" * (new or "").endswith(CUT)
                    conflict = f"{since} has changed since the export" if since else edited.doubt or cut
                    found.append(Change(row + 1, column.name, old, new, conflict))
        return sorted(dict.fromkeys(found), key=lambda c: (c.row or 0, table.names.index(c.column))), notes

    def _guess_by_place(self, table: Table, rows: Array, own: dict[int, Any]) -> None:
        """A changed row without a key is looked for where its neighbours have gone. Most of its cells must agree."""
        placed, taken = np.flatnonzero(rows >= 0), set(rows.tolist())

        def candidates(at: int) -> Iterator[int]:
            nearest = placed[max(int(np.searchsorted(placed, at)) - 1, 0) :][:2]
            shifts = dict.fromkeys([*(rows[nearest] - self._rows[nearest]).tolist(), 0])
            return (
                row for shift in shifts if 0 <= (row := int(self._rows[at]) + shift) < table.rows and row not in taken
            )

        tried = {edited.at: list(candidates(edited.at)) for edited in self._edited if rows[edited.at] < 0}
        wanted = np.unique([row for rows_tried in tried.values() for row in rows_tried]).astype(np.int64)
        cells = dict(zip(table.names, excel_cells(table.pick(wanted)), strict=True))
        sums = np.array([checksums(cells[column.name]) for column in own.values()])
        for at, rows_tried in tried.items():
            agreeing = {
                row: int((sums[:, np.searchsorted(wanted, row)] == self._sums[list(own), at]).sum())
                for row in rows_tried
            }
            best = max(agreeing, key=agreeing.__getitem__, default=-1)
            if agreeing.get(best, 0) * 2 >= len(own):
                rows[at] = best


def _is_shuffled(cells: Array, before: Array, changed: Array) -> bool:
    """Sorting only some columns moves their values to other rows, and brings hardly any new ones."""
    if (moved := int(changed.sum())) < max(len(cells) / 4, 3):
        return False
    return len(cells) - (Counter(cells.tolist()) & Counter(before.tolist())).total() <= moved / 10


def _whole(cell: Any) -> int:
    return (
        int(cell)
        if isinstance(cell, int | float) and cell == int(cell)
        else int(cell)
        if str(cell).strip().isdecimal()
        else 0
    )


def _as_date(value: Any) -> Any:
    """A date whose cell has lost its format is a number of days."""
    if type(value) in (int, float) and 10_000 <= value < 2_958_466:
        return _EPOCH + round((value - DAY_OF_1970) * MILLISECONDS_A_DAY) * _MILLISECOND
    return value

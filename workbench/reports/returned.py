"""An exported workbook that has come back: which cells its reader changed, however it was sorted or filtered since."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook

from workbench.core.errors import ReadError
from workbench.core.jobs import checkpoint
from workbench.core.storage import Numbers
from workbench.core.table import EXPORT_SHEET, REASONS, ROW, RULE_IDS, VIOLATIONS
from workbench.core.words import counted, listing
from workbench.reports.export_record import FORMAT, Export, checksums, unpacked
from workbench.sources import sheet_xml
from workbench.sources.workbooks import cell_texts, opened
from workbench.targets.excel_cells import Cell, as_days

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_export(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES:
        return False
    try:
        with opened(path) as book:
            return EXPORT_SHEET in book.sheet_names
    except ReadError:  # whoever reads it next will say why
        return False


def as_exported(value: Any) -> Cell:
    if isinstance(value, str | float | int):
        return value
    if isinstance(value, date):
        return as_days(value)
    return cell_texts([value])[0]


@dataclass(frozen=True)
class Edited:
    """A row in which some cell is not as it went out."""

    at: int
    """Its place in the export."""
    values: dict[int, Any]
    """The cells that differ, by their places among the exported columns."""
    doubt: str = ""


class Returned:
    def __init__(self, path: Path) -> None:
        self.name, self.notes = path.name, list[str]()
        self.edited: list[Edited] = []
        self._cells: dict[int, tuple[list[Any], dict[int, int]]] = {}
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
            self.rows, self.anchors, self.sums = unpacked(lines, len(self.export.names))
        except (ValueError, TypeError):
            raise ReadError(
                f"The hidden sheet {EXPORT_SHEET} of {self.name} has been changed. Export it again."
            ) from None

    def _read_rows(self, book: CalamineWorkbook, path: Path) -> None:
        seen, places = Counter[int](), {row + 1: at for at, row in enumerate(self.rows.tolist())}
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
            self.notes.append(
                f"{counted(missing, 'row was', 'rows were')} deleted from the workbook. The table keeps them."
            )
        copied = "the workbook has this row more than once"
        self.edited = [Edited(row.at, row.values, copied) if seen[row.at] > 1 else row for row in self.edited]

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
            self.notes.append(f"{title} lacks {listing(gone)}. The table keeps what it has there.")
        counts = [VIOLATIONS, *header[:1] * (header[1:2] == [RULE_IDS])]  # a workflow can rename that
        if added := [name for name in header if name not in ("", *names, *counts, RULE_IDS, REASONS, ROW)]:
            self.notes.append(f"{title} has {listing(added)}, which the export did not. That is not taken over.")
        number = header.index(ROW)
        filled = [
            (line, row)
            for line, row in enumerate(rows)
            if line > top and any(row[c] != "" for c in (number, *columns.values()))
        ]
        known = [(line, row, places[key]) for line, row in filled if (key := _whole(row[number])) in places]
        if strange := [line + 1 for line, row in filled if _whole(row[number]) not in places]:
            self.notes.append(
                f"New rows, without a {ROW} of the export, are not taken over: {title}, {listing(strange)}."
            )
        at = np.array([place for *_, place in known], np.int64)
        seen.update(at.tolist())
        self._cells |= {place: (row, columns) for _, row, place in known}
        theirs = []
        for done, column in enumerate(columns.values()):
            checkpoint(f"Comparing {self.name}", done / len(columns))
            theirs.append(checksums(as_exported(row[column]) for _, row, _ in known))
        differs = np.array(theirs) != self.sums[list(columns)][:, at]
        if torn := any(map(_is_shuffled, theirs, self.sums[list(columns)], differs)):
            self.notes.append(
                f"On {title}, some columns seem to have been sorted without the others, which puts cells in the wrong "
                "rows. If so, undo that in the workbook, and sort with the filter buttons."
            )
        for n in np.flatnonzero(differs.any(axis=0)).tolist():
            line, row, place = known[n]
            changed = [pair for pair, differing in zip(columns.items(), differs[:, n], strict=True) if differing]
            doubt = "a formula in the row was never worked out" * any((line, c) in formulas for _, c in changed)
            doubt = "the cell may be in the wrong row" if torn else doubt
            self.edited.append(Edited(place, {own: row[column] for own, column in changed}, doubt))

    def cells(self, at: int) -> dict[int, Any]:
        """Of the row that had this place in the export, by their places among its columns."""
        row, columns = self._cells.get(at, ([], {}))
        return {own: row[column] for own, column in columns.items()}


def _is_shuffled(cells: Numbers, before: Numbers, changed: Numbers) -> bool:
    """Sorting only some columns moves their values to other rows, and brings hardly any new ones."""
    if (moved := int(changed.sum())) < max(min(len(cells) / 4, 6), 3):
        return False
    return len(cells) - (Counter(cells.tolist()) & Counter(before.tolist())).total() <= max(moved / 10, moved >= 6)


def _whole(cell: Any) -> int:
    return int(text) if (text := str(cell).strip().removesuffix(".0")).isdecimal() else 0

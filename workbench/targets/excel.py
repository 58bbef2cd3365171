"""Sheets written a row at a time, in which numbers and dates are real cells and everything else stays text."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from itertools import repeat
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.hyperlink import Hyperlink

from workbench.core.errors import UnverifiedError
from workbench.core.jobs import checkpoint
from workbench.core.table import Note
from workbench.core.verification import VERIFYING, Checking
from workbench.core.words import counted, listing
from workbench.sources.table import Table
from workbench.targets.excel_cells import CELL_CHARACTERS, CUT, Cell, as_days, excel_cells, number_formats

SHEET_ROWS = 1_048_575
"""Below the header."""
ROWS_AT_ONCE = 5_000
# What XML cannot hold is written as _x0007_, which Excel reads back. So text that looks like that is escaped too.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def escaped(text: str) -> str:
    if text.isprintable() and "_x" not in text:
        return text
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


class _Cell:
    """As much of a cell as openpyxl's writer reads.

    Its own cell guesses a type, which makes a formula of =1+1, and hashes its style each time, which doubles the time.
    """

    __slots__ = ("_comment", "_value", "coordinate", "data_type", "has_style", "style_id")
    hyperlink = None

    def __init__(self) -> None:
        self._comment: Any = None
        self._value: str | None = None
        self.coordinate, self.data_type, self.has_style, self.style_id = "", "", 0, 0


class Sheet:
    def __init__(self, book: Book, title: str, widths: Sequence[float], at: int | None = None) -> None:
        self.raw, self.rows, self.title = book.raw.create_sheet(title, at), 0, title
        self._letters = [get_column_letter(n + 1) for n in range(len(widths))]
        self._widths, self._is_summed, self.checksum = widths, book.is_summed, 0
        self._written = book.written
        book.sheets.append(self)
        self.raw._values_to_row = lambda cells, _: cells
        for letter, width in zip(self._letters, widths, strict=True):
            self.raw.column_dimensions[letter].width = width
        self.raw.page_setup.orientation, self.raw.page_setup.fitToHeight = "landscape", 0
        self.raw.page_setup.fitToWidth = max(round(sum(widths) / 200), 1)
        self.raw.sheet_properties.pageSetUpPr.fitToPage = True

    def append(
        self, values: Iterable[Cell], styles: Iterable[int] = (), notes: Mapping[int, str] | None = None
    ) -> None:
        """`styles` are from `Book.style`, and `notes` go by column."""
        self.rows += 1
        if self._is_summed:
            self.checksum += _row_hash(self.rows, values := list(values))
        self.raw.append(self._cells(values, styles or repeat(0), notes))

    def make_room(self, values: Sequence[Cell], least: float = 15) -> None:
        """Gives the next row the height for these values, wrapped. LibreOffice does not work it out."""
        texts = ((value, width) for value, width in zip(values, self._widths, strict=False) if isinstance(value, str))
        lines = max(
            (sum(len(line) // int(width * 0.95) + 1 for line in text.split("\n")) for text, width in texts), default=1
        )
        self.raw.row_dimensions[self.rows + 1].height = max(15 * min(lines, 12), least)

    def _cells(self, values: Iterable[Cell], styles: Iterable[int], notes: Mapping[int, str] | None) -> Iterator[_Cell]:
        cell, row = _Cell(), str(self.rows)
        comments = {self._letters[n]: _comment(text) for n, text in notes.items()} if notes else None
        for letter, value, style in zip(self._letters, values, styles, strict=False):
            if isinstance(value, str):
                cell._value, cell.data_type = escaped(value), "s"
            elif value is None:
                cell._value, cell.data_type = None, "n"
            elif isinstance(value, bool):
                cell._value, cell.data_type = "01"[value], "b"
            else:
                cell._value, cell.data_type = self._written(value), "n"
            cell.coordinate = letter + row
            cell.has_style = cell.style_id = style
            cell._comment = comments.get(letter) if comments else None
            yield cell

    def link(self, column: int, sheet: str) -> None:
        """Makes a cell of the last row lead to another sheet."""
        self.raw._hyperlinks.append(Hyperlink(ref=f"{self._letters[column]}{self.rows}", location=f"'{sheet}'!A1"))


def _comment(text: str) -> Comment:
    lines = sum(len(line) // 48 + 1 for line in text.splitlines())
    return Comment(escaped(text[:2_000]), "workbench", height=min(19 * lines + 16, 420), width=340)


class Book:
    def __init__(self, *, is_summed: bool) -> None:
        self.raw, self.is_summed = Workbook(write_only=True), is_summed
        self.written: Callable[[float], str] = "{:.15g}".format
        """A spreadsheet that saves the file again keeps 15 digits, and more would then look like a correction."""
        self.sheets: list[Sheet] = []
        self.notes: list[Note] = []
        self.lists: list[SheetList] = []
        self._styles: dict[object, int] = {}
        self._scratch = self.raw.create_sheet("scratch")
        self.raw.remove(self._scratch)

    def style(
        self,
        form: str = "General",
        *,
        fill: str = "",
        colour: str = "000000",
        bold: bool = False,
        size: int = 11,
        wrap: bool = False,
        align: str | None = None,
    ) -> int:
        if (key := (form, fill, colour, bold, size, wrap, align)) not in self._styles:
            cell = WriteOnlyCell(self._scratch)
            cell.number_format, cell.font = form, Font("Calibri", size, bold, color=colour)
            cell.alignment = Alignment(align, "top", wrap_text=wrap)
            cell.fill = PatternFill("solid", fgColor=fill) if fill else PatternFill()
            self._styles[key] = cell.style_id
        return self._styles[key]

    @property
    def heading(self) -> int:
        return self.style("@", fill="16233F", colour="FFFFFF", bold=True)

    def finish_lists(self) -> None:
        while self.lists:
            self.notes += self.lists.pop(0).finish()


class SheetList:
    """Rows under a frozen header with filters. What one sheet cannot hold continues on the next."""

    def __init__(self, book: Book, title: str, names: Sequence[str], widths: Sequence[float], frozen: int = 0) -> None:
        self._book, self._title, self._names, self._widths, self._frozen = book, title, names, widths, frozen
        self.sheets: list[Sheet] = []
        self.rows = self.cut = 0
        self._add_sheet()
        book.lists.append(self)

    def _add_sheet(self) -> None:
        title = self._title + f" {len(self.sheets) + 1}" * bool(self.sheets)
        after = self._book.raw.index(self.sheets[-1].raw) + 1 if self.sheets else None
        sheet = Sheet(self._book, title, self._widths, after)
        sheet.raw.freeze_panes, sheet.raw.print_title_rows = f"{get_column_letter(self._frozen + 1)}2", "1:1"
        sheet.raw.print_options.gridLines = True
        sheet.append(self._names, repeat(self._book.heading))
        self.sheets.append(sheet)

    def append(
        self, values: Iterable[Cell], styles: Iterable[int] = (), notes: Mapping[int, str] | None = None
    ) -> None:
        if self.rows and not self.rows % SHEET_ROWS:
            self._add_sheet()
        self.sheets[-1].append(values, styles, notes)
        self.rows += 1

    def append_wrapped(self, values: list[Cell], styles: Iterable[int]) -> None:
        self.sheets[-1].make_room(values)
        self.append(self.fitted(values), styles)

    def fitted(self, cells: list[Cell]) -> list[Cell]:
        """The same, with any text that is too long for a cell cut, and marked so."""
        long = [n for n, cell in enumerate(cells) if isinstance(cell, str) and len(cell) * 7 > CELL_CHARACTERS]
        for n in long:
            whole = text = str(cells[n])
            while (over := len(escaped(text).encode("utf-16-le")) // 2 - CELL_CHARACTERS) > 0:
                text = text[: -(max(over // 7, 1) + len(CUT))] + CUT
            cells[n], self.cut = text, self.cut + (text != whole)
        return cells

    def finish(self) -> Iterator[Note]:
        for sheet in self.sheets:
            sheet.raw.auto_filter.ref = f"A1:{get_column_letter(len(self._names))}{sheet.rows}"
        if more := [sheet.title for sheet in self.sheets[1:]]:
            yield Note("sheets", f"A sheet holds {SHEET_ROWS:,} rows, so {self._title} continues on {listing(more)}.")
        if self.cut:
            limit = f"longer than the {CELL_CHARACTERS:,} characters that Excel holds"
            yield Note("cut", f"{self._title} has {counted(self.cut, 'cell')} {limit}. Each is cut, and ends in {CUT}")


@contextmanager
def workbook(path: Path, checking: Checking | None = None) -> Iterator[Book]:
    """Its archive is always verified, and its cells if `checking` asks for that."""
    book = Book(is_summed=bool(checking and checking.verify))
    try:
        yield book
        book.finish_lists()
        checkpoint("Packing the workbook")
        book.raw.save(path)
    except BaseException:
        for sheet in book.raw.worksheets:  # or openpyxl's temporary files, which hold the rows, would stay
            with suppress(Exception):
                sheet.close()
            with suppress(Exception):
                sheet._writer.cleanup()
        raise
    (checking or VERIFYING).rehearse(path)
    checkpoint("Verifying")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() or (book.is_summed and not _reads_back(path, book.sheets)):
                raise UnverifiedError
    except zipfile.BadZipFile:
        raise UnverifiedError("What was written cannot be read back.") from None


def _reads_back(path: Path, sheets: list[Sheet]) -> bool:
    from python_calamine import CalamineWorkbook

    def summed(title: str) -> int:
        rows = found.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
        return sum(_row_hash(number, row) for number, row in enumerate(rows, start=1))

    with path.open("rb") as file:
        found = CalamineWorkbook.from_filelike(file)
        return all(summed(sheet.title) == sheet.checksum for sheet in sheets)


def _row_hash(number: int, values: Iterable[Any]) -> int:
    """Of cells as they were given or as they are read back. An empty row counts for nothing."""
    cells = tuple(
        (n, v if isinstance(v, str) else _number(v)) for n, v in enumerate(values) if v is not None and v != ""
    )
    return hash((number, cells)) if cells else 0


def _number(value: Any) -> tuple[str]:
    return (f"{as_days(value) if isinstance(value, date) else value:.15g}",)


def widths_of(table: Table) -> list[float]:
    """To fit nearly all of the first rows, and the name beside its filter button."""
    texts = table.pick(range(min(table.rows, 500))).as_typed()
    widths = []
    for column, cells in zip(table.columns, texts.columns, strict=True):
        lengths = sorted(len(text or "") for text in cells.to_pylist()) or [0]
        needed = {"date": 10, "timestamp": 19}.get(column.label) or lengths[
            -1 - len(lengths) // 50 * (column.label == "text")
        ]
        widths.append(min(max(len(column.name) + 4, needed * 1.1 + 2, 9), 50))
    return widths


def in_small_pieces(pieces: Iterable[Table]) -> Iterator[Table]:
    """So that few rows are Python objects at a time."""
    for piece in pieces:
        for start in range(0, max(piece.rows, 1), ROWS_AT_ONCE):
            yield piece.pick(range(start, min(start + ROWS_AT_ONCE, piece.rows)))


def add_table(book: Book, title: str, pieces: Iterable[Table]) -> SheetList:
    """Its cells, with nothing marked."""
    listed = None
    for piece in in_small_pieces(pieces):
        checkpoint()
        listed = listed or SheetList(book, title, piece.names, widths_of(piece))
        styles = list(map(book.style, number_formats(piece)))
        for values in zip(*map(listed.fitted, excel_cells(piece, exact_times=True)), strict=True):
            listed.append(values, styles)
    assert listed is not None
    return listed


def write_workbook(pieces: Iterable[Table], path: Path, checking: Checking | None) -> list[Note]:
    with workbook(path, checking) as book:
        book.written = repr
        if (cut := add_table(book, "Data", pieces).cut) and checking and checking.verify:
            raise UnverifiedError(
                f"Excel holds {CELL_CHARACTERS:,} characters, so {counted(cut, 'cell')} would be cut."
            )
    return book.notes

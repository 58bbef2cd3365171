"""A workbook in which numbers and dates are real cells, and everything else stays text."""

import math
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from workbench.core.errors import UnverifiedError, WriteError
from workbench.core.jobs import checkpoint
from workbench.core.table import Column, Note
from workbench.core.types import DOUBLE, FLOAT
from workbench.engines import duck
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, holds, plain_cast, when

SHEET_ROWS = 1_048_575
CELL_CHARACTERS = 32_767
FILLS = {"warning": "FFEB9C", "error": "FFC7CE", "fatal": "E6B8F0"}
# What XML cannot hold is written as _x0007_, which Excel reads back. So text that looks like that is escaped too.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_workbook(
    pieces: Iterable[Table], path: Path, marks: Callable[[range], Mapping[tuple[int, str], str]] | None = None
) -> list[Note]:
    book, row = Workbook(write_only=True), 0
    fills = {severity: PatternFill("solid", fgColor=colour) for severity, colour in FILLS.items()}
    try:
        for piece in pieces:
            if not book.worksheets:
                sheet = _new_sheet(book, piece)
            bad = marks(range(row, row + piece.rows)) if marks else {}
            bad_rows = {at for at, _ in bad}
            for values in zip(*(_cells(piece, column) for column in piece.columns), strict=True):
                if row and not row % SHEET_ROWS:
                    sheet = _new_sheet(book, piece)
                cells = [_text(sheet, value, row) if isinstance(value, str) else value for value in values]
                for n, name in enumerate(piece.names if row in bad_rows else ()):
                    if severity := bad.get((row, name)):
                        cells[n] = cells[n] if hasattr(cells[n], "fill") else WriteOnlyCell(sheet, cells[n])
                        cells[n].fill = fills[severity]
                sheet.append(cells)
                row += 1
                if not row % 2000:
                    checkpoint()
    finally:
        book.save(path)  # also after a failure, since only this removes openpyxl's temporary files
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise UnverifiedError
    message = f"A sheet holds {SHEET_ROWS:,} rows, so the data continues over {len(book.worksheets)} sheets."
    return [Note("sheets", message)] if len(book.worksheets) > 1 else []


def _new_sheet(book: Any, table: Table) -> Any:
    sheet = book.create_sheet(f"Data {len(book.worksheets) + 1}" if book.worksheets else "Data")
    sheet.freeze_panes = "A2"
    header = []
    for n, column in enumerate(table.columns, start=1):
        width = max(len(column.name) + 4, 20 if column.type.label in ("text", "timestamp") else 12)
        sheet.column_dimensions[get_column_letter(n)].width = min(width, 50)
        header.append(_as_text(sheet, _escaped(column.name)))
        header[-1].font = Font(bold=True)
    sheet.append(header)
    return sheet


def _cells(piece: Table, column: Column) -> list[object]:
    scan = Scan(piece)
    text, value = typed_text(scan, column), Sql("NULL")
    if not column.undecided and column.type.label in ("integer", "number", "date", "timestamp", "boolean"):
        # By way of its text, since a float's 0.1 is not a double's.
        value = plain_cast(text, DOUBLE) if column.type == FLOAT else scan.cell(column).sql
        if column.type.is_temporal:  # Excel has no time zones, no days before 1900, and nothing finer than milliseconds
            fits = "CAST({0} AS DATE) BETWEEN '1900-03-01' AND '9999-12-31' AND nanosecond({0}) % 1000000 = 0"
            value = Sql("NULL") if column.type.name == "timestamp_tz" else when(holds(fits, value), value)
    data = duck.fetch(scan.select([value, text]))
    return [
        text if (exact := _exact(value)) is None else exact
        for value, text in zip(data[0].to_pylist(), data[1].to_pylist(), strict=True)
    ]


def _exact(value: object) -> object:
    """None for an integer or a decimal that Excel's 15 digits would change, and for what it cannot hold at all."""
    if isinstance(value, bool | date | datetime) or value is None:
        return value
    assert isinstance(value, int | float | Decimal)
    if isinstance(value, float):
        return value if math.isfinite(value) and abs(value) < 1e307 else None
    return value if Decimal(f"{float(value):.15g}") == value else None


def _escaped(text: str) -> str:
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _text(sheet: Any, text: str, row: int) -> Any:
    text = _escaped(text)
    if len(text) > CELL_CHARACTERS:
        raise WriteError(
            f"Row {row + 1} has a cell longer than the {CELL_CHARACTERS:,} characters that Excel holds. "
            "Save as CSV or Parquet, which cut nothing."
        )
    return _as_text(sheet, text) if text.startswith(("=", "#")) else text


def _as_text(sheet: Any, text: str) -> Any:
    """openpyxl would make a formula of =1+1, and an error of #N/A."""
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell

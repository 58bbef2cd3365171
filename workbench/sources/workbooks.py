"""Excel and OpenDocument workbooks. Each cell becomes the text that a person would have typed for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from workbench.core.errors import ReadError, suggestion
from workbench.core.jobs import checkpoint
from workbench.core.table import EXPORT_SHEET, Note
from workbench.core.words import listing
from workbench.sources import limits, sheet_xml
from workbench.sources.grid import Block, Grid, text_column
from workbench.sources.options import ReadOptions
from workbench.sources.table import Table

_BLOCK_ROWS = 20_000


def number_text(value: float) -> str:
    if value.is_integer() and abs(value) < 1e17:
        return str(int(value))
    text = repr(value)
    if len(text) > 15 and len(shown := repr(float(f"{value:.15g}"))) < len(text) - 3:
        text = shown.removesuffix(".0")  # 0.1 + 0.2 is stored as 0.30000000000000004, and Excel shows 0.3
    return np.format_float_positional(float(text), trim="-") if "e" in text and 1e-12 < abs(value) < 1e24 else text


def _duration(value: timedelta) -> str:
    minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
    return f"{'-' * (value < timedelta(0))}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


_AS_TEXT: dict[type, Callable[[Any], str | None]] = {
    str: lambda value: value or None,
    float: number_text,
    bool: lambda value: "TRUE" if value else "FALSE",
    datetime: lambda value: value.isoformat(" ", "milliseconds" if value.microsecond else "seconds"),
    date: date.isoformat,
    time: time.isoformat,
    timedelta: _duration,
    CellError: lambda error: error.value,
}


def cell_texts(cells: Any) -> list[str | None]:
    return [_AS_TEXT.get(type(cell), str)(cell) for cell in cells]


def read_workbook(path: Path, options: ReadOptions) -> Table:
    with opened(path) as book:
        return _read(book, path, options)


@contextmanager
def opened(path: Path) -> Iterator[CalamineWorkbook]:
    checkpoint(f"Reading {path.name}")
    sheet_xml.check_unpacked_size(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        if "password" in f"{type(error).__name__} {error}".lower():
            raise ReadError(f"{path.name} is protected by a password. Save a copy without one.") from None
        raise ReadError(f"{path.name} is damaged, or not a workbook ({error}). Open it and save it again.") from None


def _read(book: CalamineWorkbook, path: Path, options: ReadOptions) -> Table:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if EXPORT_SHEET in names:  # one of ours, whose first sheet is a summary
        visible.sort(key=lambda name: name != "Data")
    for name in [_named(options.sheet, names, path)] if options.sheet else visible:
        hidden = sheet_xml.inspect(path, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height or hidden.formulas or options.sheet:
            break
    else:
        raise ReadError(f"{path.name} is empty: no visible sheet has a header or rows.")
    limits.too_many_columns(sheet.width, path.name)
    grid = Grid(path.name, options, "sheet row", {"sheet": name, "sheets": names})
    if not options.sheet and len(names) > 1:
        others = [other for other in names if other not in (name, EXPORT_SHEET)]
        grid.notes.append(
            Note("sheet", f"Read the sheet {name}, and not {listing(others, 'or')}. Set sheet to choose.")
        )
    rows = hidden.restore(sheet.to_python(skip_empty_area=False, preserve_errors=True))
    grid.faults["uncalculated"] = sorted({row + 1 for row, _ in hidden.formulas})
    top = next((n for n, row in enumerate(rows) if any(cell != "" for cell in row)), 0)
    head = [cell_texts(row) for row in rows[: top + 200 + (options.header_row or 0)]]
    first = grid.take_header(head, range(1, len(head) + 1))

    fractions: set[int] = set()

    def blocks() -> Iterator[Block]:
        for start in range(first, len(rows), _BLOCK_ROWS):
            checkpoint(f"Reading {path.name}", start / len(rows))
            block = rows[start : start + _BLOCK_ROWS]
            columns = []
            for at, cells in enumerate(zip(*block, strict=True)):
                columns.append(text_column(cell_texts(cells)))
                if at not in fractions and any(type(cell) is float and not cell.is_integer() for cell in cells):
                    fractions.add(at)
            yield Block(columns, np.arange(start + 1, start + 1 + len(block)))

    table = grid.table(len(rows[0]), blocks())
    # A real number's point is ours, whatever the text beside it or a setting says.
    grid.found["points"] = [column.name.lower() for column in table.columns if column.text_at in fractions]
    return table


def _named(wanted: str, names: list[str], path: Path) -> str:
    by_number = names[int(wanted) - 1 : int(wanted)] if wanted.isdecimal() else []
    for name in islice(chain((n for n in names if n.strip().lower() == wanted.strip().lower()), by_number), 1):
        return name
    raise ReadError(f"{path.name} has no sheet {wanted}.{suggestion(wanted, names, listed='Its sheets are')}")

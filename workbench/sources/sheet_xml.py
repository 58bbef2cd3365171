"""What only a workbook's XML shows: its size, formulas with no value, and zeros added by a format."""

from __future__ import annotations

import html
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import IO, Any

from lxml import etree

from workbench.core.errors import ReadError
from workbench.core.jobs import checkpoint
from workbench.sources import limits

Cell = tuple[int, int]
_PARSER = etree.XMLParser(resolve_entities=False)
_UNCALCULATED = re.compile(
    rb"<(?:\w+:)?c( [^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>([^<]*)</(?:\w+:)?f>)\s*"
    rb"(<(?:\w+:)?v\s*/>|<(?:\w+:)?v></(?:\w+:)?v>)?\s*</(?:\w+:)?c>"
)
_ADDRESS = re.compile(rb' r="([A-Z]{1,3})(\d+)"')
_ZEROS = re.compile(r"0[0 -]*0")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class Hidden:
    formulas: dict[Cell, str] = field(default_factory=dict)
    padded: dict[Cell, str] = field(default_factory=dict)
    """Cells with a format such as 00000, which is how postcodes are kept as numbers."""

    def restore(self, rows: list[list[Any]]) -> list[list[Any]]:
        """The rows as Excel would show them. A formula with no value is its own text, never a blank."""
        if self.formulas:
            height, width = (max(cell[axis] for cell in self.formulas) + 1 for axis in (0, 1))
            width = max(width, len(rows[0]) if rows else 0)
            rows = [row + [""] * (width - len(row)) for row in rows + [[]] * (height - len(rows))]
        for (row, column), formula in self.formulas.items():
            rows[row][column] = formula
        for (row, column), form in self.padded.items():
            value = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
            if type(value) in (int, float) and value is not None and value >= 0 and value == int(value):
                digits = str(int(value)).zfill(form.count("0"))
                surplus = len(digits) - form.count("0")
                rows[row][column] = digits[:surplus] + form.replace("0", "{}").format(*digits[surplus:])
        return rows


def check_unpacked_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        raise _damaged(path) from None
    if size > min(limits.UNPACKED_WORKBOOK_BYTES, max(200_000_000, path.stat().st_size * limits.ARCHIVE_RATIO)):
        raise ReadError(
            f"{path.name} unpacks to {size / 10**6:,.0f} MB. "
            f"The limit is {limits.UNPACKED_WORKBOOK_BYTES // 10**9} GB, "
            f"and {limits.ARCHIVE_RATIO} times the file's size. Save the sheet as CSV."
        )


def _damaged(path: Path) -> ReadError:
    return ReadError(f"{path.name} is damaged, or not a workbook. Open it and save it again.")


def inspect(path: Path, sheet: str) -> Hidden:
    if not zipfile.is_zipfile(path):
        return Hidden()
    try:
        with zipfile.ZipFile(path) as archive:
            if "content.xml" in archive.namelist():
                with archive.open("content.xml") as xml:
                    return Hidden(dict(_ods_formulas(xml, sheet, path)))
            if "xl/workbook.xml" not in archive.namelist():
                return Hidden()
            with archive.open(_sheet_part(archive, sheet)) as xml:
                return _scan(xml, _zero_formats(archive), path)
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, KeyError, EOFError, ValueError):
        raise _damaged(path) from None


def _ods_formulas(xml: IO[bytes], sheet: str, path: Path) -> Iterator[tuple[Cell, str]]:
    """Those with no stored value. One element of an ods file may stand for many like rows or cells."""
    rows, width = range(0), 0
    for _, row in etree.iterparse(xml, tag=f"{_ODS}table-row", resolve_entities=False):
        checkpoint()
        if any(table.get(f"{_ODS}name") == sheet for table in row.iterancestors(f"{_ODS}table")):
            rows, columns = range(rows.stop, rows.stop + int(row.get(f"{_ODS}number-rows-repeated", 1))), range(0)
            for cell in row:
                columns = range(columns.stop, columns.stop + int(cell.get(f"{_ODS}number-columns-repeated", 1)))
                if (formula := cell.get(f"{_ODS}formula")) and not (cell.get(_ODS_VALUE_TYPE) or len(cell)):
                    _check_area(rows.stop, width := max(width, columns.stop), path)
                    yield from ((place, re.sub(r"^\w+:", "", formula)) for place in product(rows, columns))
        row.clear()


def _check_area(height: int, width: int, path: Path) -> None:
    limits.too_many_columns(width, path.name)
    if height * width > limits.SHEET_CELLS:
        raise ReadError(
            f"The sheet in {path.name} spans more than {limits.SHEET_CELLS:,} cells, "
            "which is the limit. Delete stray cells far from the table, or save it as CSV."
        )


def _sheet_part(archive: zipfile.ZipFile, name: str) -> str:
    book, links = (
        etree.fromstring(archive.read(f"xl/{part}"), _PARSER) for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    sheet = {node.get("name"): node for node in book.iter("{*}sheet")}[name]
    link = {key.rpartition("}")[2]: value for key, value in sheet.attrib.items()}["id"]
    target: str = {node.get("Id"): node.get("Target") for node in links}[link]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _zero_formats(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """By the number of the cell style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = etree.fromstring(archive.read("xl/styles.xml"), _PARSER)
    codes = {
        node.get("numFmtId"): re.sub(r'[\\"]', "", node.get("formatCode", "")) for node in styles.iter("{*}numFmt")
    }
    used = [codes.get(node.get("numFmtId"), "") for node in styles.iterfind("{*}cellXfs/{*}xf")]
    return {str(n).encode(): code for n, code in enumerate(used) if _ZEROS.fullmatch(code)}


def _whole_cells(xml: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while piece := xml.read(4_000_000):
        checkpoint()
        data = rest + piece
        end = data.rfind(b"row>") + 4 if len(data) < limits.ROW_BYTES else len(data)
        yield data[:end]
        rest = data[end:]
    yield rest


def _cell(attributes: bytes) -> Cell | None:
    found = _ADDRESS.search(attributes)
    return (int(found[2]) - 1, _column(found[1])) if found else None


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _scan(xml: IO[bytes], zeros: dict[bytes, str], path: Path) -> Hidden:
    hidden, height, width = Hidden(), 0, 26
    padded = re.compile(rb'<(?:\w+:)?c( [^>]*?\bs="(%b)"[^>]*)>' % b"|".join(zeros))
    filled = re.compile(rb' r="([A-Z]{2,3})\d+"[^>]*[^/]>')
    for data in _whole_cells(xml):
        if b"<f" in data or b":f>" in data:
            for attributes, formula, empty in _UNCALCULATED.findall(data):
                if (cell := _cell(attributes)) and not (empty and b't="str"' in attributes):  # that one gave ""
                    hidden.formulas[cell] = "=" + html.unescape(formula.decode(errors="replace"))
        if zeros:
            hidden.padded |= {cell: zeros[style] for found, style in padded.findall(data) if (cell := _cell(found))}
        # The reader lays out every cell up to the furthest one, however few are filled.
        width = max([width, *(_column(letters) + 1 for letters in set(filled.findall(data)))])
        last = max(data.rfind(b"v>"), data.rfind(b"is>"))
        height = max(height, (_cell(data[data.rfind(b' r="', 0, last) : last]) or (0, 0))[0] if last > 0 else 0)
        _check_area(height, width, path)
    return hidden

"""CSV and its relatives.

Arrow parses every stretch of the file that is regular. A stretch with a ragged row or a stray quote goes through
`_records` instead, which keeps the text that Arrow would drop or repair.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from operator import methodcaller
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from workbench.core.errors import ReadError
from workbench.core.storage import Numbers
from workbench.core.table import Note
from workbench.engines import spool
from workbench.sources import limits
from workbench.sources.grid import Block, Grid, text_column
from workbench.sources.header import filled
from workbench.sources.options import ReadOptions
from workbench.sources.table import Table
from workbench.sources.text_files import detect_encoding, utf8_pieces

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_BREAK = re.compile(r"\r\n?|\n")
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)("?)')
_SEPARATORS = ",;\t|"
_QUOTED_CELL = re.compile(r'(?<![^,;\t|\n ])"(?:[^"]++|"")*+"(?![^,;\t|\n])')
_NUMBER_WITH_COMMAS = re.compile(r"-?\d+,\d+|-?[1-9]\d{0,2}(\.\d{3})+,\d+|-?\d+|")
_QUOTE, _CR, _LF = b'"\r\n'
_HEAD_ROWS = 200


@dataclass(slots=True)
class _Record:
    cells: list[str | None]
    """None for an empty cell, and empty text for "", so that a row of those is not taken for an empty line."""
    lines: int
    end: int
    fault: str = ""


def read_delimited(path: Path, options: ReadOptions) -> Table:
    encoding = options.encoding or detect_encoding(path)
    pieces = utf8_pieces(path, encoding)
    data = b"".join(islice(pieces, 1))
    head = data[: 1_000_000 + 1_000 * (options.header_row or 0)].decode(errors="ignore")
    if "\0" in head[:1000] and head[:1000].count("\0") * 10 > len(head[:1000]):
        raise ReadError(f"{path.name} is not a text file, or not {encoding}. Check its format and its encoding.")
    declared = re.match(r'(?i)"?sep=([^\r\n"])"?[,;\t]*(\r\n?|\n)', head)
    start, line = (declared.end(), 2) if declared else (0, 1)
    separator = options.separator or (declared[1] if declared else _detect_separator(head, options.header_row))
    grid = Grid(path.name, options, found={"encoding": encoding, "separator": separator})

    if _is_spaced(head[start:], separator):
        separator += " "
        grid.notes.append(Note("spaced", "Every separator has a space after it, which was taken as part of it."))
    whole = len(head.encode()) == len(data)
    records = list(islice(_records(head, separator, 0, start, final=whole), _HEAD_ROWS + (options.header_row or 0)))
    if not records and not whole:
        raise ReadError(
            f"The first line of {path.name} is longer than 1 MB, so it is no header. Check the file's format."
        )
    lines = np.cumsum([line, *(record.lines for record in records)]).tolist()
    first = grid.take_header([record.cells for record in records], lines)
    sizes = Counter(len(record.cells) for record in records[first:] if filled(record.cells))
    usual, count = sizes.most_common(1)[0] if sizes else (0, 0)
    # Cells beyond the header are columns of their own only if nearly every row has them.
    width = max(len(grid.header), usual if count >= max(0.9 * sizes.total(), 2) or not grid.header else 0)
    consumed = len(head[: records[first - 1].end if first else start].encode())
    parser = _Parser(grid, separator, width, lines[first])
    return grid.table(width, parser.blocks(spool.ahead(chain([data[consumed:]], pieces))))


def _detect_separator(head: str, header_row: int | None) -> str:
    """Judged with each quoted cell cut down to a letter, since what is inside quotes separates nothing."""
    text = "\n".join(_BREAK.split(head[:200_000])[(header_row or 1) - 1 :]).replace("\0", "")
    lines = [line for line in _QUOTED_CELL.sub("x", text).split("\n") if line.strip()][:60]
    if len(lines) > 1 and not re.search("[,;\t|]", lines[0]) and all(map(_NUMBER_WITH_COMMAS.fullmatch, lines[1:])):
        return ";"  # one column of numbers with decimal commas
    sample = "\n".join(lines)[:30_000]
    # A sign that parts every line into as many cells as the first leaves no room for one that does not.
    steady = [sign for sign in _SEPARATORS if len(counts := {line.count(sign) for line in lines}) == 1 and any(counts)]
    candidates = steady or [sign for sign in _SEPARATORS if _parts_a_table(sign, lines)]
    if len(candidates) < 2:  # there is nothing to choose between, and the library is slow to load
        unused = (sign for sign in _SEPARATORS if sign not in sample)
        return candidates[0] if candidates else next(unused, ",")
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=candidates)
    return (dialect.delimiter if dialect else "") or candidates[0]


def _parts_a_table(sign: str, lines: list[str]) -> bool:
    """Whether it is in the first line or else, below a title, in nearly all. If not, it is only in some cells."""
    table = list(dropwhile(lambda line: sign not in line, lines))
    if len(table) == len(lines):
        return bool(table)
    return len(table) > 1 and table[0] not in table[1:] and sum(sign in line for line in table) >= 0.7 * len(table)


def _is_spaced(head: str, separator: str) -> bool:
    """Whether the file is written `a, b, c` throughout, and not only in its header."""
    lines = [line for line in _BREAK.split(re.sub(r'"[^"]*"', "x", head[:50_000]))[:-1] if separator in line]
    return (
        len(lines) > 1
        and separator != " "
        and not any(re.search(re.escape(separator) + "[^ ]", line) for line in lines)
    )


def _records(text: str, separator: str, width: int, at: int, *, final: bool) -> Iterator[_Record]:
    """Stops before a record that may go on in text that has not been read yet."""
    opens = separator + '"'
    split = re.compile(re.escape(separator) + "?").split if separator[1:] else methodcaller("split", separator)
    while at < len(text):
        line = _LINE.match(text, at)
        assert line is not None
        if line[1].startswith('"') or opens in line[1]:
            record = _quoted_record(text, separator, at, final=final, spanning=True)
            if record and record.lines > 1 and width:
                record = _least_surprising(record, text, separator, width, at)
        else:
            record = _Record([cell or None for cell in split(line[1])], 1, line.end())
        if record is None or (not final and record.end == len(text) and text[-1] != "\n"):
            return
        yield record
        at = record.end


def _quoted_record(text: str, separator: str, at: int, *, final: bool, spanning: bool) -> _Record | None:
    record, plain = _Record([], 1, 0), re.compile(f"[^{re.escape(separator[0])}\r\n]*")
    line_end = len(text) if spanning or not (found := _BREAK.search(text, at)) else found.start()
    while True:
        quoted = _QUOTED.match(text, at, line_end)
        if quoted and not quoted[2] and not final and len(quoted[1]) <= limits.CELL_BYTES:
            return None
        if quoted and quoted[2] and text[quoted.end() : quoted.end() + 1] in ("", separator[0], "\r", "\n"):
            record.cells.append(quoted[1].replace('""', '"'))
            record.lines += len(_BREAK.findall(quoted[1]))
            at = quoted.end()
        else:  # "Big" Joe stays as typed, and so does a quote that nothing closes
            cell = plain.match(text, at)
            assert cell is not None
            record.cells.append(cell[0] or None)
            record.fault = "unclosed_quote" if quoted and cell[0].count('"') % 2 else record.fault
            at = cell.end()
        if not text.startswith(separator[0], at):
            record.end = at + (2 if text.startswith("\r\n", at) else at < len(text))
            return record
        at += len(separator) if text.startswith(separator, at) else 1


def _least_surprising(record: _Record, text: str, separator: str, width: int, at: int) -> _Record:
    """An unclosed quote can pair with a stray one further down, and swallow the rows between."""
    lines = _BREAK.split(text[at : record.end].rstrip("\r\n"))
    like_rows = [line.count(separator) >= width - 1 for line in lines if line]
    if (len(record.cells) < width or any(record.cells[width:])) and sum(like_rows) > 1:
        alone = _quoted_record(text, separator, at, final=True, spanning=False)
        return alone if alone and len(alone.cells) == width else record
    if width > 1 and all(line.count(separator) == width - 1 for line in lines):
        record.fault = "swallowed_lines"
    return record


class _Parser:
    def __init__(self, grid: Grid, separator: str, width: int, line: int) -> None:
        self.grid, self.separator, self.width, self.line = grid, separator, width, line
        self.named = max((n + 1 for n, name in enumerate(grid.header) if name.strip()), default=width)

    def blocks(self, pieces: Iterator[bytes]) -> Iterator[Block]:
        rest = b""
        for piece in chain(pieces, [None]):
            data, final = rest + (piece or b""), piece is None
            # A final \r may be half of \r\n.
            end = len(data) if final else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if end:
                block, end = self._regular(data, end, final) or self._irregular(data[:end], final)
                if len(block.lines):
                    yield block
            if len(rest := data[end:]) > limits.ROW_BYTES:
                raise ReadError(
                    f"{self.grid.name}, line {self.line}: a row is larger than "
                    f"{limits.ROW_BYTES // 10**6} MB, which is the limit."
                )

    def _regular(self, data: bytes, end: int, final: bool) -> tuple[Block, int] | None:
        if self.separator[1:]:  # Arrow's separators are of one character
            return None
        codes = np.frombuffer(data, np.uint8, end)
        starts = None
        if data.find(b'"', 0, end) >= 0:
            if (found := self._record_starts(codes, final)) is None:
                return None
            end, starts, count = found
        names = [f"c{n}" for n in range(self.width)]
        try:
            table = csv.read_csv(
                pa.BufferReader(pa.py_buffer(data).slice(0, end)),
                csv.ReadOptions(column_names=names, block_size=1_000_000),
                csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=starts is not None, ignore_empty_lines=False
                ),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if starts is None:
            starts, count = np.arange(table.num_rows), table.num_rows
        elif (
            (all(column.null_count for column in table.columns) and re.search(self._blank_row(), data[:end]))
            or len(starts) != table.num_rows
            or (count > len(starts) and self._may_swallow(data, end, count))
        ):
            return None
        block = Block(table.columns, starts + self.line)
        self.line += count
        return block, end

    def _blank_row(self) -> bytes:
        return rb'(?:^|[\r\n])""(?:%b(?:"")?)*(?:[\r\n]|$)' % re.escape(self.separator).encode()

    def _may_swallow(self, data: bytes, end: int, lines: int) -> bool:
        return self.width > 1 and data.count(self.separator.encode(), 0, end) >= lines * (self.width - 1)

    def _record_starts(self, codes: Numbers, final: bool) -> tuple[int, Numbers, int] | None:
        """If quotes only open and close cells: where the last whole record ends, each one's line, and the lines."""
        quotes = np.flatnonzero(codes == _QUOTE)
        padded = np.concatenate([[_LF], codes, [_LF]], dtype=np.uint8, casting="unsafe")
        beside = np.concatenate([padded[quotes[::2]], padded[quotes[1::2] + 2]])
        if not np.isin(beside, [ord(self.separator), _CR, _LF, _QUOTE]).all() or (final and len(quotes) % 2):
            return None
        breaks = np.flatnonzero((codes == _LF) | (codes == _CR))
        breaks = breaks[(codes[breaks] == _LF) | (padded[breaks + 2] != _LF) | (breaks == len(codes) - 1)]
        if final and codes[-1] not in (_CR, _LF):
            breaks = np.append(breaks, len(codes) - 1)
        ends = np.flatnonzero(np.searchsorted(quotes, breaks, side="right") % 2 == 0)
        if not len(ends):
            return None
        return int(breaks[ends[-1]]) + 1, np.concatenate([[0], ends[:-1] + 1]), int(ends[-1]) + 1

    def _irregular(self, data: bytes, final: bool) -> tuple[Block, int]:
        text, end = data.decode(), 0
        rows, lines, extras = [], [], []
        for record in _records(
            text + ("\n" if text.endswith("\r") else ""), self.separator, self.width, 0, final=final
        ):
            cells, extra = record.cells, None
            if len(cells) != self.width:
                if len(cells) < self.width and not filled(cells):
                    cells = []
                elif len(cells) < self.named:
                    self.grid.faults["short_row"].append(self.line)
                elif any(cells[self.width :]):
                    self.grid.faults["long_row"].append(self.line)
                    extra = self.separator.join(cell or "" for cell in cells[self.width :])
                cells = [*cells[: self.width], *[None] * (self.width - len(cells))]
            if record.fault:
                self.grid.faults[record.fault].append(self.line)
            if "" in cells:
                if not any(cells) and cells[0] == "":
                    self.grid.blank_rows.append(self.line)
                cells = [cell or None for cell in cells]
            rows.append(cells)
            lines.append(self.line)
            extras.append(extra)
            self.line, end = self.line + record.lines, record.end
        columns = [text_column(column) for column in zip(*rows, strict=True)]
        return Block(columns, np.array(lines, np.int64), text_column(extras)), len(text[:end].encode())

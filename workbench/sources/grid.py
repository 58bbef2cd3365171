"""Turns rows of text, from whatever format, into a table, and accounts for every row that is not plain data."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from workbench.core.errors import ReadError
from workbench.core.readings import Reading
from workbench.core.storage import Numbers, arrow_numbers, numbers_of
from workbench.core.table import Column, Note, distinct_names
from workbench.core.types import STRING
from workbench.core.words import counted, listing
from workbench.engines import spool
from workbench.sources import limits
from workbench.sources.header import Row, filled, find_header, looks_like_data
from workbench.sources.options import ReadOptions
from workbench.sources.table import Origin, Table

EXTRA = "DQ_Extra"
_FOOTER_ROWS = 5
_TOTAL = re.compile(r"(?i)\W*((grand|sub)\W?)?(totals?|sum|summe|gesamt(summe)?|totaal|totale|somme)\b(\W.{0,30})?")
# What each kind of fault says, and whether it means that the file is damaged.
_FAULTS = {
    "short_row": ("{rows} too few cells. The missing ones are blank.", True),
    "long_row": (f"{{rows}} too many cells. The text left over is in the column {EXTRA}.", True),
    "unclosed_quote": ("{rows} a quote that is not closed. It was read as part of the text.", True),
    "swallowed_lines": ("{rows} a quoted cell that runs over lines which look like rows. Check its quotes.", False),
    "bad_json": (f"{{rows}} no valid JSON. The text is in the column {EXTRA}.", True),
    "uncalculated": (
        "{rows} formulas with no stored value, shown as typed. Open the workbook in Excel and save it again.",
        True,
    ),
}


@dataclass
class Block:
    columns: list[pa.Array | pa.ChunkedArray]
    lines: Numbers
    extra: pa.Array | None = None


@dataclass
class Grid:
    """What a format's reader hands over. It may add to `faults` until its last block."""

    name: str
    options: ReadOptions
    place: str = "line"
    found: dict[str, Any] = field(default_factory=dict)
    header: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    faults: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The lines of the rows that have each kind of fault."""
    blank_rows: list[int] = field(default_factory=list)
    """The lines of rows that hold only blanks on purpose, and so are not skipped as empty."""
    _empty_lines: list[Numbers] = field(default_factory=list)
    _lines: list[Numbers] = field(default_factory=list)

    def take_header(self, rows: Sequence[Row], lines: Sequence[int]) -> int:
        """Picks the header from the first rows, and gives the position of the first row of data."""
        if not any(map(filled, rows)):
            raise ReadError(f"{self.name} is empty: it has no header and no rows.")
        wanted = self.options.header_row
        if wanted == 0:
            self.found["header_row"] = 0
            return 0
        at = find_header(rows) if wanted is None else next((n for n, line in enumerate(lines) if line == wanted), -1)
        if at < 0 or not filled(rows[at]):
            raise ReadError(f"header_row is {wanted}, but {self.place} {wanted} of {self.name} holds no names.")
        self.header, self.found["header_row"] = [cell or "" for cell in rows[at]], lines[at]
        if title := [" ".join(filled(row)) for row in rows[:at] if filled(row)]:
            self.notes.append(
                Note("title", f"The header is on {self.place} {lines[at]}. Left out above it: “{' / '.join(title)}”.")
            )
        if wanted is None and looks_like_data(rows[at]):
            message = f"The header on {self.place} {lines[at]} looks like data. If there is none, set header_row to 0."
            self.notes.append(Note("header", message))
        return at + 1

    def table(self, width: int, blocks: Iterable[Block]) -> Table:
        limits.too_many_columns(width, self.name)
        used = np.zeros(width + 1, bool)
        last: list[pa.Table] = []

        def pieces() -> Iterator[pa.Table]:
            for piece in self._without_footer(self._piece(block) for block in blocks):
                used[:] |= [column.null_count < len(column) for column in piece.columns[:-1]]
                self._lines.append(numbers_of(piece.columns[-1]))
                last[:] = [pa.concat_tables([*last, piece])]
                last[0] = last[0].slice(max(last[0].num_rows - _FOOTER_ROWS, 0))
                yield piece
            yield self._piece(Block([pa.nulls(0, pa.string())] * width, np.zeros(0, np.int64)))

        storage, rows = spool.keep(pieces())
        header = [*self.header, *[""] * (width - len(self.header)), EXTRA if used[width] else ""]
        kept = [n for n, name in enumerate(header) if name.strip() or used[n]]
        names = distinct_names(header[n] for n in kept)
        columns = tuple(Column(name, STRING, text_at=n, reading=Reading()) for n, name in zip(kept, names, strict=True))
        notes = [*self.notes, *self._renamed([header[n] for n in kept], names), *self._row_notes()]
        for from_end, row in enumerate(reversed(last[0].to_pylist() if last else []), start=1):
            if from_end < rows:
                notes += self._totals(list(row.values()), rows + 1 - from_end, from_end)
        return Table(
            self.name, columns, storage, rows, tuple(notes), origin=Origin(found=self.found), line_at=width + 1
        )

    def _piece(self, block: Block) -> pa.Table:
        extra = pa.nulls(len(block.lines), pa.string()) if block.extra is None else block.extra
        columns = [*block.columns, extra]
        piece = pa.Table.from_arrays(
            [*columns, arrow_numbers(block.lines.astype(np.int64))], [f"c{n}" for n in range(len(columns) + 1)]
        )
        self._check_sizes(piece, block.lines)
        if len(block.lines) and all(column.null_count for column in columns):
            empty = np.logical_and.reduce([numbers_of(column.is_null().cast(pa.uint8())) for column in columns])
            empty = empty.astype(bool) & ~np.isin(block.lines, self.blank_rows)
            self.blank_rows.clear()
            self._empty_lines.append(block.lines[empty])
            piece = piece.take(arrow_numbers(np.flatnonzero(~empty))) if empty.any() else piece
        return piece

    def _check_sizes(self, piece: pa.Table, lines: Numbers) -> None:
        for column in piece.columns[:-1]:
            if column.get_total_buffer_size() > limits.CELL_BYTES:
                import pyarrow.compute as pc

                sizes = pc.binary_length(column).fill_null(0).to_numpy()
                if sizes.max() > limits.CELL_BYTES:
                    raise ReadError(
                        f"{self.name}, {self.place} {lines[sizes.argmax()]}: a cell is larger than "
                        f"{limits.CELL_BYTES // 10**6} MB, which is the limit."
                    )

    def _without_footer(self, pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
        count, held = self.options.skip_footer, None
        for piece in pieces:
            held = piece if held is None or not held.num_rows else pa.concat_tables([held, piece])
            ready = max(held.num_rows - count, 0)
            yield held.slice(0, ready)
            held = held.slice(ready)
        if held is not None and held.num_rows:
            lines = numbers_of(held.columns[-1]).tolist()
            self.notes.append(Note("footer", f"Left out at the end, as skip_footer asks: {self._places(lines)}."))

    def _places(self, lines: Sequence[int]) -> str:
        return f"{self.place}{'s' * (len(lines) > 1)} {listing(lines)}"

    def _renamed(self, given: list[str], names: list[str]) -> Iterator[Note]:
        changes = [
            f"the repeated {old.strip()} is {new}" if old.strip() else f"a column with no name is {new}"
            for old, new in zip(given, names, strict=True)
            if old.strip() != new
        ]
        if changes and self.header:
            where = (
                f"In the header on {self.place} {self.found['header_row']}" if "header_row" in self.found else "Renamed"
            )
            yield Note("renamed", f"{where}: {listing(changes)}.")

    def _row_notes(self) -> Iterator[Note]:
        lines = np.concatenate([np.zeros(0, np.int64), *self._lines])
        empty = np.concatenate([np.zeros(0, np.int64), *self._empty_lines])
        if len(empty := empty[empty < (lines[-1] if len(lines) else 0)]):  # those at the end are no news
            yield Note("empty_row", f"Skipped {counted(len(empty), 'empty row')}: {self._places(empty.tolist())}.")
        for kind, faulty in self.faults.items():
            if len(rows := np.flatnonzero(np.isin(lines, faulty))):
                text, damage = _FAULTS[kind]
                many = len(rows) > 1
                subject = f"Row{'s' * many} {listing((rows + 1).tolist())} ({self._places(lines[rows].tolist())})"
                message = text.format(rows=f"{subject} {'have' if many else 'has'}")
                yield Note(kind, message, tuple((rows + 1).tolist()), damage)

    def _totals(self, row: list[Any], number: int, from_end: int) -> list[Note]:
        cells = filled(row[:-1])
        if len(cells) < 2 or not _TOTAL.fullmatch(cells[0]) or not any(re.search(r"\d", cell) for cell in cells[1:]):
            return []
        message = (
            f"Row {number} ({self.place} {row[-1]}) looks like a row of totals. It is checked like any other; "
            f"leave out {counted(from_end, 'row')} at the end (skip_footer) to drop it."
        )
        return [Note("totals", message, (number,))]


def text_column(cells: Sequence[str | None]) -> pa.Array:
    """Half of a surrogate pair, which JSON and Python allow, is written as its escape."""
    if len(cells) < 1_000 and None not in cells:  # pa.array would import pandas
        texts = [str(cell).encode(errors="backslashreplace") for cell in cells]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        return pa.Array.from_buffers(pa.string(), len(cells), [None, pa.py_buffer(ends), pa.py_buffer(b"".join(texts))])
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:
        return pa.array([cell and cell.encode(errors="backslashreplace").decode() for cell in cells], pa.string())

"""CSV, with every cell as it was typed."""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.core.errors import UnverifiedError
from workbench.core.table import Column, Note
from workbench.core.types import STRING
from workbench.core.words import counted
from workbench.engines import duck, spool
from workbench.sources.grid import numbers_of, text_column
from workbench.sources.table import Table, typed_text
from workbench.sparksql.readings import number_shape
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import FALSE, Sql, clause, expr, holds, listed, matches, when

# An apostrophe before the sign is guarded too, so that taking the guard off again is never in doubt.
FORMULA = r"^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NUMBER = f"{number_shape('.')}|{number_shape(',')}|[+-]|-(?i:inf)"


def unguarded(text: str) -> str:
    """A cell of a CSV that we wrote, as it was before."""
    return text[1:] if text.startswith("'") and re.match(FORMULA, text) else text


def write_csv(pieces: Iterable[Table], path: Path, *, exact: bool = False) -> list[Note]:
    """Unless `exact`, it is for people: Excel knows it for UTF-8, and runs none of its text as a formula."""
    pieces = iter(pieces)
    first = next(pieces)
    guarded = checksum = 0
    with path.open("wb") as file:
        blocks = spool.ahead(_lines(piece, exact) for piece in chain([_header(first), first], pieces))
        for data, count in chain([(b"" if exact else codecs.BOM_UTF8, 0)], blocks):
            file.write(data)
            checksum, guarded = zlib.crc32(data, checksum), guarded + count
    if checksum != _checksum(path):
        raise UnverifiedError
    message = (
        f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as a formula. "
        "Use --exact (exact=True) to write them untouched."
    )
    return [Note("guarded", message)] if guarded else []


def _header(table: Table) -> Table:
    data = pa.Table.from_arrays([text_column([name]) for name in table.names], table.names)
    return table.holding(data).changed(columns=tuple(Column(name, STRING, n) for n, name in enumerate(table.names)))


def _lines(piece: Table, exact: bool) -> tuple[bytes, int]:
    # The cells go through one lambda, so that a wide table does not compile the patterns once for each column.
    scan, cell = Scan(piece), Sql("cell", type=STRING)
    cells = scan.select([clause("[{}] AS cells", listed(typed_text(scan, column) for column in piece.columns))])
    risky = FALSE if exact else holds("regexp_matches(cell, {}) AND NOT {}", FORMULA, matches(cell, _NUMBER))
    safe = when(risky, expr(STRING, "'''' || {}", cell), cell)
    # Other separators are quoted too, since a spreadsheet in another country may split at them.
    needs_quotes = holds("regexp_matches(cell, {})", '[",;|\t\r\n]')
    written = when(needs_quotes, expr(STRING, "{1} || replace({0}, {1}, {2}) || {1}", safe, '"', '""'), safe)
    line = expr(STRING, "array_to_string(list_transform(cells, lambda cell: coalesce({}, '')), ',')", written)
    risks = Sql("0") if exact else clause("CAST(len(list_filter(cells, lambda cell: {})) AS INT)", risky)
    # A row of blanks starts with "", which tells it from an empty line.
    ended = expr(STRING, "if(list_count(cells) = 0, {}, '') || {} || {}", '""', line, "\r\n")
    data = duck.fetch(clause("SELECT {}, {} FROM ({})", ended, risks, cells))
    return b"".join(_bytes(data[0])), int(numbers_of(data[1]).sum())


def _bytes(lines: pa.ChunkedArray) -> Iterator[pa.Buffer]:
    for chunk in lines.chunks:
        if len(chunk):
            ends = np.frombuffer(chunk.buffers()[1], np.int32)
            yield chunk.buffers()[2][int(ends[chunk.offset]) : int(ends[chunk.offset + len(chunk)])]


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(8_000_000):
            checksum = zlib.crc32(data, checksum)
    return checksum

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
from workbench.sources.grid import text_column
from workbench.sources.table import Table, typed_text
from workbench.sparksql.readings import number_shape
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause, expr, holds, listed, matches, when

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
    scan = Scan(piece)
    cells, risks = [], [Sql("0")]
    for column in piece.columns:
        text = typed_text(scan, column)
        stored_number = column.text_at is None and (column.type.is_number or column.type.is_temporal)
        if stored_number or (column.plain and not column.unreadable and not (column.reading and column.reading.blanks)):
            cells.append(expr(STRING, "coalesce({}, '')", text))
            continue
        if not exact:
            risky = holds("regexp_matches({}, {}) AND NOT {}", text, FORMULA, matches(text, _NUMBER))
            risks.append(expr(STRING, "CAST({} IS TRUE AS INT)", risky))
            text = when(risky, expr(STRING, "'''' || {}", text), text)
        # Other separators are quoted too, since a spreadsheet in another country may split at them.
        quoted = expr(STRING, """'"' || replace({}, '"', '""') || '"'""", text)
        cells.append(
            when(
                holds("""regexp_matches({}, '[",;|\\t\\r\\n]')""", text), quoted, expr(STRING, "coalesce({}, '')", text)
            )
        )
    # A row of blanks starts with "", which tells it from an empty line.
    joined = expr(STRING, "concat_ws(',', {})", listed(cells))
    select = scan.select([clause("{} AS line", joined), clause("list_sum([{}]) AS risks", listed(risks))])
    ended = expr(STRING, """if(strlen(line) = {}, '""', '') || line || {}""", len(cells) - 1, "\r\n")
    data = duck.fetch(clause("SELECT {}, CAST(risks AS INT) FROM ({})", ended, select))
    return b"".join(_bytes(data[0])), sum(int(np.from_dlpack(chunk).sum()) for chunk in data[1].chunks if len(chunk))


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

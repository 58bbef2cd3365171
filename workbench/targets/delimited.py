"""CSV, with every cell as it was typed."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.core.errors import UnverifiedError
from workbench.core.jobs import checkpoint, two_at_a_time
from workbench.core.storage import InMemory, Numbers, numbers_of
from workbench.core.table import Column, Note
from workbench.core.types import STRING
from workbench.core.verification import VERIFYING, Checking
from workbench.core.words import counted
from workbench.engines import duck, spool
from workbench.sources.grid import text_column
from workbench.sources.table import Table, is_side_by_side, typed_text
from workbench.sparksql.readings import number_shape
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import FALSE, Sql, clause, expr, holds, listed, matches, source, when

# An apostrophe before the sign is guarded too, so that taking the guard off again is never in doubt.
FORMULA = r"^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_DOUBTFUL = rf"(?:^|\x1f){FORMULA.removeprefix('^')}"
_NUMBER = f"{number_shape('.')}|{number_shape(',')}|[+-]|-(?i:inf)"


def unguarded(text: str) -> str:
    """A cell of a CSV that we wrote, as it was before."""
    return text[1:] if text.startswith("'") and re.match(FORMULA, text) else text


def write_csv(table: Table, path: Path, checking: Checking = VERIFYING, *, exact: bool = False) -> list[Note]:
    """Unless `exact`, it is for people: Excel knows it for UTF-8, and runs none of its text as a formula."""
    guarded = rows = total = longest = 0
    with path.open("wb") as file:
        blocks = chain(_blocks(_header(table), exact), _blocks(table.here(), exact))
        file.write(b"" if exact else codecs.BOM_UTF8)
        for lines in blocks:
            checkpoint("Writing", rows / (table.rows + 1))
            for text, own in _bytes(lines[0]):
                file.write(text)
                longest = max(longest, own)
            risks, hashes = map(numbers_of, lines.columns[1:])
            guarded, rows, total = guarded + int(risks.sum()), rows + len(hashes), total + int(hashes.sum())
    checking.rehearse(path)
    checkpoint("Verifying")
    if checking.verify and _read_back(path, len(table.columns), longest, exact) != (rows, total % 2**64):
        raise UnverifiedError
    message = (
        f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as a formula. "
        "Use --exact (exact=True) to write them untouched."
    )
    return [Note("guarded", message)] if guarded else []


def _header(table: Table) -> Table:
    data = pa.Table.from_arrays([text_column([name]) for name in table.names], table.names)
    return table.holding(data).changed(columns=tuple(Column(name, STRING, n) for n, name in enumerate(table.names)))


def _blocks(table: Table, exact: bool) -> Iterator[pa.Table]:
    if is_side_by_side(table.storage):
        return two_at_a_time(lambda piece: duck.fetch(_lines(piece, exact)), table.pieces())
    return spool.ahead(duck.stream(_lines(table, exact)))


def _lines(table: Table, exact: bool) -> Sql:
    """For each row: its line, how many of its cells are guarded, and the hash of its cells."""
    scan, cell = Scan(table), Sql("cell", type=STRING)
    names = [Sql(f"t{n}", type=STRING) for n in range(len(table.columns))]
    texts = (
        clause("{} AS {}", typed_text(scan, column), name) for column, name in zip(table.columns, names, strict=True)
    )
    rows = scan.select(list(texts))
    risky = FALSE if exact else holds("regexp_matches(cell, {}) AND NOT {}", FORMULA, matches(cell, _NUMBER))
    # The cells go through one lambda, so that a wide table does not compile the patterns once for each column.
    cells = clause("[{}]", listed(names))
    safe = clause("list_transform({}, lambda cell: if({}, '''' || cell, cell))", cells, risky)
    careful = expr(
        STRING, "array_to_string(list_transform({}, lambda cell: coalesce({}, '')), ',')", safe, _quoted(cell)
    )
    risks = clause("CAST(len(list_filter({}, lambda cell: {})) AS INT)", cells, risky)
    # Most rows need no guard, which one look at all of their text shows.
    typed = {n: names[n] for n, column in enumerate(table.columns) if not _is_harmless(column)}
    looks_risky = holds(
        "regexp_matches(concat_ws(chr(31), {}), {})", listed(map(_unless_signed, typed.values())), _DOUBTFUL
    )
    doubtful = looks_risky if typed and not exact else FALSE
    quoted = (_quoted(name) if n in typed else name for n, name in enumerate(names))
    plain = expr(STRING, "concat({})", listed(quoted, ", ',', "))
    # A row of blanks and empty texts starts with "", or a reader would skip it as an empty line.
    filled = listed(clause("nullif({}, '')", name) for name in names)
    start = expr(STRING, "if(coalesce({}) IS NULL, {}, '')", filled, '""')
    line = expr(STRING, "concat({}, if(doubtful, {}, {}), {})", start, careful, plain, "\r\n")
    found = clause("{}, CASE WHEN doubtful THEN {} ELSE 0 END, {}", line, risks, _hash(names))
    return clause("SELECT {} FROM (SELECT *, {} AS doubtful FROM ({}))", found, doubtful, rows)


def _unless_signed(cell: Sql) -> Sql:
    """A plain number with a sign is common, and a lambda compiles its patterns anew for each batch that has one."""
    return clause("CASE WHEN {0} >= '0' OR NOT {1} THEN {0} END", cell, matches(cell, r"[+-]\d+(?:[.,]\d+)?"))


def _quoted(cell: Sql) -> Sql:
    """Other separators are quoted too, since a spreadsheet in another country may split at them."""
    needs_quotes = holds("regexp_matches({}, {})", cell, '[",;|\t\r\n]')
    return when(needs_quotes, expr(STRING, "{1} || replace({0}, {1}, {2}) || {1}", cell, '"', '""'), cell)


def _is_harmless(column: Column) -> bool:
    """Whether its cells can only be plain numbers."""
    return column.text_at is None and (column.type.is_integer or column.type.is_decimal)


def _bytes(lines: pa.ChunkedArray) -> Iterator[tuple[pa.Buffer, int]]:
    """Stretches of them, each with the length of its longest."""
    for chunk in lines.chunks:
        if len(chunk):
            ends = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
            yield chunk.buffers()[2][int(ends[0]) : int(ends[-1])], int(np.diff(ends).max())


def _hash(cells: Iterable[Sql]) -> Sql:
    return clause("hash({})", listed(expr(STRING, "coalesce({}, '')", cell) for cell in cells))


def _read_back(path: Path, width: int, longest: int, exact: bool) -> tuple[int, int]:
    """The number of rows, and the sum of their hashes."""
    from pyarrow import csv

    names, rows, total = [f"c{n}" for n in range(width)], 0, 0
    cells = [Sql(name, type=STRING) for name in names]
    guard = "CASE WHEN NOT starts_with({0}, '''') THEN {0} WHEN regexp_matches({0}, {1}) THEN {0}[2:] ELSE {0} END"
    hashed = _hash(cells if exact else (expr(STRING, guard, cell, FORMULA) for cell in cells))
    options = (
        csv.ReadOptions(column_names=names, block_size=min(max(2 * longest, 4_000_000), 2**31 - 1)),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )

    def hashes_of(piece: pa.Table) -> Numbers:
        return numbers_of(duck.fetch(clause("SELECT {} FROM {}", hashed, source(InMemory.of(piece))))[0])

    try:
        with pa.OSFile(str(path)) as file, csv.open_csv(file, *options) as reader:
            for hashes in two_at_a_time(hashes_of, duck.pieces_of(reader)):
                rows, total = rows + len(hashes), total + int(hashes.sum())
    except pa.ArrowInvalid:
        raise UnverifiedError("What was written cannot be read back.") from None
    return rows, total % 2**64

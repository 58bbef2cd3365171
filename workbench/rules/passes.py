"""One pass over a table, for one or several conditions. Most of the speed is in looking closely at few rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core.errors import SqlError
from workbench.core.storage import Derived, ParquetFile, numbers_of
from workbench.core.types import STRING
from workbench.engines import duck
from workbench.sources.row_sets import InClusterRows, bitmap, every_row, note_size, row_numbers, sizes, union
from workbench.sparksql.scan import Scan
from workbench.sparksql.sharing import sharing
from workbench.sparksql.translate import BLANK, FAILS, PASSES, RowTest
from workbench.sparksql.tree import Lookup, Sql, all_of, any_of, clause, holds, listed, source

FEW_ROWS, MANY_ROWS = 100_000, 1_000_000
MOST_BITS = 4_000_000
_COSTLY = re.compile(r"regexp_|strptime|upper\(|lower\(|trim\(| IN \(")


@dataclass(frozen=True)
class Verdict:
    passed: int
    blank: int
    failing: FrozenBitMap
    """Row numbers, from 0."""
    passing: FrozenBitMap | None = None
    blanks: FrozenBitMap | None = None
    """These two only where they were asked for."""


def verdicts(tests: Sequence[RowTest], timezone: str, *, all_rows: bool = False) -> list[Verdict]:
    """Several must each be `by_itself`, unless the table is in a cluster."""
    table, first = tests[0].scan.table, tests[0]
    if table.storage.engine:
        return _in_cluster(tests, timezone)
    judged: int | None = table.rows
    if first.by_itself:
        rows = _by_value(tests) or _with_shared_parts(tests) or _not_passing(tests)
    elif not (all_rows and first.has_where) and (found := _with_repeated_keys(first, timezone)):
        rows, judged = found
    else:
        rows, judged = first.states(), None
        rows = _with_bits(rows, timezone) if table.rows >= MANY_ROWS else rows
    wanted = [FAILS, *[BLANK] * all_rows, *[PASSES] * (all_rows and judged is None)]
    columns = [Sql("count(*)")]
    for n in range(len(tests)):
        columns.append(clause(f"count(*) FILTER (WHERE s{n} = {{}})", BLANK))
        columns += [clause(f"list(CAST(r AS UINTEGER)) FILTER (WHERE s{n} = {{}})", state) for state in wanted]
    answers = (column[0] for column in duck.fetch(clause("SELECT {} FROM ({})", listed(columns), rows), timezone))
    seen, made = next(answers).as_py(), []
    for _ in tests:
        blank, (failing, *others) = next(answers).as_py(), [_set_of(next(answers)) for _ in wanted]
        verdict = Verdict((seen if judged is None else judged) - blank - len(failing), blank, failing)
        if all_rows:
            passing = others[1] if judged is None else every_row(table) - failing - others[0]
            verdict = replace(verdict, passing=passing, blanks=others[0])
        made.append(verdict)
    return made


def _set_of(rows: pa.ListScalar) -> FrozenBitMap:
    return bitmap(numbers_of(rows.values)) if rows.is_valid else FrozenBitMap()


def _states(tests: Sequence[RowTest]) -> list[Sql]:
    return [clause(f"{{}} AS s{n}", test.state) for n, test in enumerate(tests)]


def _not_passing(tests: Sequence[RowTest], scan: Scan | None = None, *more: Sql) -> Sql:
    """As a filter, a condition reaches the file's reader, which skips what it can."""
    scan = scan or Scan.of_all([test.scan for test in tests])
    doubtful = any_of(holds("{} IS NOT TRUE", test.passes) for test in tests)
    return scan.select([scan.row, *_states(tests), *more], clause("WHERE {}", doubtful))


def _with_shared_parts(tests: Sequence[RowTest]) -> Sql | None:
    """Without the filter, if that would work something out, or read a value from its text, more than once."""
    scan = Scan.of_all([test.scan for test in tests])
    if scan.table.rows < FEW_ROWS:
        return None
    rows, passes = sharing(cells := scan.relation(), scan.alias, [test.passes for test in tests])
    is_read = any(c.reading and c.type != STRING and c.text_at in scan.positions for c in scan.table.columns)
    if rows is cells and not is_read:
        return None
    states = _states([replace(test, passes=own) for test, own in zip(tests, passes, strict=True)])
    return clause("SELECT {} FROM {}", listed([scan.row, *states]), rows)


def _by_value(tests: Sequence[RowTest]) -> Sql | None:
    """Costly conditions on one column of much repeated text are worked out once for each of its values."""
    scan = Scan.of_all([test.scan for test in tests])
    table, storage = scan.table, scan.table.storage
    if table.rows < FEW_ROWS or len(scan.positions) != 1 or not isinstance(storage, ParquetFile):
        return None
    (at,) = scan.positions
    if not any(map(_is_costly, _not_passing(tests).walk())) or at not in _repetitive(storage):
        return None
    # Under any_value, DuckDB cannot move the conditions back before the grouping.
    values = clause(f"SELECT any_value(c{at}) AS c{at}, 0 AS r FROM {{}} GROUP BY c{at}", source(storage))
    scan.table = replace(table, storage=Derived(values, storage.width, 1))
    doubtful = _not_passing(tests, scan, clause("{} AS value", scan.stored(at)))
    return clause(
        f"SELECT a.r, b.* EXCLUDE (r) FROM {{}} AS a JOIN ({{}}) AS b ON a.c{at} IS NOT DISTINCT FROM b.value",
        *(source(storage), doubtful),
    )


def _is_costly(node: Sql) -> bool:
    reads_text = node.template.startswith("TRY_CAST") and bool(node.parts) and node.parts[0].type == STRING
    return reads_text or bool(_COSTLY.search(node.template))


@lru_cache(maxsize=64)
def _repetitive(file: ParquetFile) -> frozenset[int]:
    return duck.repetitive_texts(file)


def _with_repeated_keys(test: RowTest, timezone: str) -> tuple[Sql, int] | None:
    """Sorting the keys' hashes finds the few rows that may share a key far sooner than a window does.

    Only those go through the window, with those that would not pass even alone. It also gives how many are judged.
    """
    total = test.scan.table.rows
    if not test.key_count or total < FEW_ROWS or test.kept.spoilt is not None:
        return None
    window, key = test.key_count
    # Short hashes sort in half the time, and still send few rows through the window for nothing.
    is_short = total < 2**27
    hashed = clause("CAST(hash({}) >> 32 AS UINTEGER)" if is_short else "hash({})", listed(key))
    hashes, size = np.empty(total, np.uint32 if is_short else np.uint64), 0
    for piece in duck.stream(test.scan.select([hashed], clause("WHERE {}", test.kept.sql)), timezone):
        hashes[size : size + piece.num_rows] = numbers_of(piece[0])
        size += piece.num_rows
    hashes = hashes[:size]
    hashes.sort()
    repeated = hashes[1:][hashes[1:] == hashes[:-1]]
    if len(repeated) * 4 >= total:
        return None
    alone = test.passes.substitute(window, Sql("1", type=window.type))
    doubtful = holds("{} IN (SELECT c0 FROM {}) OR {} IS NOT TRUE", hashed, row_numbers(repeated), alone)
    columns = [test.scan.row, clause("{} AS s0", test.state)]
    return test.scan.select(columns, clause("WHERE {}", all_of([test.kept.sql, doubtful]))), size


def _with_bits(query: Sql, timezone: str) -> Sql:
    """Keys that are counted up, as most are, are looked up in a string of bits."""
    lookup = next((node for node in query.walk() if isinstance(node, Lookup)), None)
    if lookup is None:
        return query
    key, known = lookup.parts
    with suppress(SqlError):  # it may need what only the whole query has
        ((low, high),) = duck.fetch_rows(clause("SELECT min(k), max(k) FROM ({}) AS known(k)", known), timezone)
        if low is not None and high - low < MOST_BITS:
            place = "CAST(CAST({} AS BIGINT) - {} AS INT)"
            packed = f"SELECT base64(CAST(bitstring_agg({place}, 0, {{}}) AS BLOB)) FROM ({{}}) AS known(k)"
            ((bits,),) = duck.fetch_rows(clause(packed, Sql("k"), low, (high - low) | 15, known), timezone)
            is_set = holds(f"get_bit(CAST(from_base64({{}}) AS BIT), {place}) = 1", bits, key, low)
            found = holds("CASE WHEN {} BETWEEN {} AND {} THEN {} ELSE FALSE END", key, low, high, is_set)
            if (made := query.substitute(lookup, found)).text:
                return made
    return query


def _in_cluster(tests: Sequence[RowTest], timezone: str) -> list[Verdict]:
    """Only counts come back. Where no row is left out, those that pass are the rest."""
    states = [f"{{}} <=> {state}" for state in (PASSES, FAILS, BLANK)]
    found = [InClusterRows.by(test.scan, test.state_of_every_row(), states, timezone) for test in tests]
    wanted = [rows for test, sets in zip(tests, found, strict=True) for rows in sets[not test.has_where :]]
    sizes([*wanted, union(sets[1] for sets in found)])
    for test, (passing, failing, blanks) in zip(tests, found, strict=True):
        if not test.has_where:
            note_size(passing, test.scan.table.rows - len(failing) - len(blanks))
    return [
        Verdict(len(passing), len(blanks), failing.as_bitmap, passing.as_bitmap, blanks.as_bitmap)
        for passing, failing, blanks in found
    ]

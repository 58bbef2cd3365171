"""One column's profile, kept for as long as its table is."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict, replace
from itertools import count
from math import inf
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from workbench.core.jobs import checkpoint
from workbench.core.storage import Storage
from workbench.core.table import Column, TableData
from workbench.core.types import TIMESTAMP
from workbench.engines import duck
from workbench.profiling import meanings, spellings
from workbench.profiling.facts import ColumnProfile, Counted
from workbench.profiling.ladder import Ladder
from workbench.profiling.shapes import shapes_of
from workbench.profiling.spread import spread_of
from workbench.profiling.tally import CELL, Tally, has_text, translated
from workbench.rules.kinds.blanks import PLACEHOLDERS, is_empty, is_placeholder
from workbench.rules.kinds.text import STRAY
from workbench.rules.limits import is_readable, name_of
from workbench.sources.on_workers import figures_from_a_worker
from workbench.sparksql.parse import quote_text
from workbench.sparksql.readings import CURRENCY
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import clause, source

MOST_COMMON, LEAST_COMMON = 50, 10
IN_MICROSECONDS = "timestamp_micros(unix_micros({}))"
_known: WeakKeyDictionary[TableData, dict[str, ColumnProfile]] = WeakKeyDictionary()


def known_columns(table: TableData) -> dict[str, ColumnProfile]:
    return _known.setdefault(table, {})


def has_size(column: Column) -> bool:
    return (column.type.is_number or column.type.is_temporal) and not column.undecided


def is_in_nanoseconds(table: TableData, column: Column) -> bool:
    if column.type != TIMESTAMP or column.value_at is None or column.plain or table.storage.engine:
        return False
    nothing = clause(f"SELECT c{column.value_at} FROM {{}} LIMIT 0", source(table.storage))
    return bool(duck.fetch(nothing)[0].type.unit == "ns")


def profile_column(table: TableData, name: str, *, brief: bool = False) -> ColumnProfile:
    """A brief one has the counts, the figures of size and the common values, and nothing on how cells are written."""
    column, known = table.column(name), known_columns(table)
    found, tally = known.get(column.name), None
    if table.storage.engine and (found is None or (found.brief and not brief)):
        found = known[column.name] = _in_cluster(table, column, brief)
    if found is None:
        # Parsing each distinct text once pays, unless the text is so plain that parsing costs next to nothing.
        plain = column.text_at is None or (column.plain and not column.unreadable)
        tally = None if has_size(column) and plain else Tally.of(table, column)
        found = _of_sizes(table, column, tally) if has_size(column) else _of_texts(table, column, tally)
        found = known.setdefault(column.name, found)
    if found.brief and not brief:
        checkpoint()
        found = known[column.name] = _in_full(found, table, column, tally)
    return found


def _in_cluster(table: TableData, column: Column, brief: bool) -> ColumnProfile:
    """The cluster counts each distinct cell, and one of its workers makes the figures from those."""
    (query, own, width), rows = Tally.query(table, column, of_values=has_size(column)), table.rows

    def measured(storage: Storage, distinct: int) -> dict[str, Any]:
        tally, whole = Tally(TableData("", (own,), storage, distinct), width), TableData("", (), storage, rows)
        found = (_of_sizes if has_size(column) else _of_texts)(whole, column, tally)
        return asdict(found if brief else _in_full(found, whole, column, tally))

    return ColumnProfile.of(figures_from_a_worker(table.storage.engine, query, measured))


def profile_columns(table: TableData, names: Sequence[str], *, brief: bool = False, seconds: float = inf) -> None:
    """In this order, as far as the time allows. Two at once, since NumPy and Python each keep only one core busy."""
    until, done = monotonic() + seconds, count(len(table.columns) - len(names))

    def work(lane: list[str]) -> None:
        for name in lane:
            checkpoint(f"Profiling {name}", next(done) / len(table.columns))
            profile_column(table, name, brief=brief)
            if monotonic() > until:
                return

    # The distinct texts of a large column fill much memory, so those are taken one after another.
    sides = [has_size(table.column(name)) if table.rows > 10**6 else n % 2 for n, name in enumerate(names)]
    first, second = ([name for name, own in zip(names, sides, strict=True) if own == side] for side in (0, 1))
    with ThreadPoolExecutor(1) as pool:
        beside = pool.submit(copy_context().run, work, second)
        try:
            work(first)
            beside.result()
        finally:
            until = 0


def _of_texts(table: TableData, column: Column, tally: Tally | None) -> ColumnProfile:
    assert tally is not None
    filled, repeated, repeated_rows, first, last = tally.totals()
    junk = tally.unreadable() if column.unreadable and not column.undecided else None
    common = tally.common(MOST_COMMON) if has_text(column) else []
    least = sorted(common, key=lambda pair: pair[1]) if len(common) < MOST_COMMON else None
    return ColumnProfile(
        column.name,
        "undecided" if column.undecided else column.label,
        table.rows,
        blank=table.rows - filled,
        unreadable=junk.totals()[0] if junk else 0,
        distinct=tally.table.rows,
        repeated=repeated,
        repeated_rows=repeated_rows,
        min=first if common else None,
        max=last if common else None,
        most_common=common,
        least_common=tally.common(LEAST_COMMON, least=True) if least is None else least[:LEAST_COMMON],
        unreadable_values=junk.common(MOST_COMMON) if junk else [],
    )


def ladder_of(table: TableData, column: Column, tally: Tally | None = None) -> Ladder:
    if tally is None:
        return Ladder.of(scan := Scan(table), scan.cell(column).sql)
    scan, _, rows = tally.open()
    return Ladder.of(scan, scan.cell(tally.table.columns[0]).sql, rows)


def _of_sizes(table: TableData, column: Column, tally: Tally | None) -> ColumnProfile:
    ladder = ladder_of(table, column, tally)
    junk = tally.unreadable() if tally and column.unreadable else None
    unreadable, repeated, repeated_rows = junk.totals()[:3] if junk else (0, 0, 0)
    twice, odd = ladder.counts[ladder.counts > 1], [rows for rows in ladder.not_finite if rows > 1]
    found = ColumnProfile(
        column.name,
        column.label,
        table.rows,
        blank=table.rows - ladder.rows - unreadable - sum(ladder.not_finite),
        unreadable=unreadable,
        distinct=len(ladder.steps) + len(ladder.not_finite) + (junk.table.rows if junk else 0),
        repeated=repeated + len(twice) + len(odd),
        repeated_rows=repeated_rows + int(twice.sum()) + sum(odd),
        unreadable_values=junk.common(MOST_COMMON) if junk else [],
        not_finite=sum(ladder.not_finite) if column.type.is_floating else None,
    )
    if not ladder.rows:
        return found
    if ladder.unit == "ns":  # no rule can name a nanosecond, so none could lead to such a figure's rows
        ladder = Ladder.of(scan := Scan(table), translated(IN_MICROSECONDS.format(name_of(column.name)), scan))
    common, least = ladder.common(MOST_COMMON), ladder.common(LEAST_COMMON, least=True)
    return replace(found, most_common=common, least_common=least, **spread_of(ladder))


def _in_full(found: ColumnProfile, table: TableData, column: Column, tally: Tally | None) -> ColumnProfile:
    formats = meanings.formats_to_try(column, found)
    as_typed = column.text_at is not None and (column.unreadable or not column.plain)
    if found.type == "text" or column.undecided or as_typed or formats:
        tally = tally or Tally.of(table, column)
        found = _with_writing(found, tally)
        if column.type.is_number and not column.undecided:
            found = replace(found, with_unit=tally.count([has_unit(CELL, column)])[0])
        if fitting := meanings.fitting_format(formats, tally, found.rows - found.missing):
            found = replace(found, semantic=fitting[0], misfits=fitting[1])
    if not found.semantic and meanings.is_id(found):
        found = replace(found, semantic="id")
    if tally and found.type == "text" and 0 < found.distinct <= spellings.MOST_VALUES:
        found = replace(found, spellings=_spellings(found, tally))
    return replace(found, brief=False)


def _spellings(found: ColumnProfile, tally: Tally) -> list[list[Counted]]:
    """One slip in a code or an email address makes another, so typos are looked for only in words that recur."""
    sample = "".join(text for text, _ in found.most_common)
    blanks = {text for text, rows in found.placeholder_values if rows < found.rows / 20}  # a common None is an answer
    words = sum(map(str.isdigit, sample)) < 0.4 * len(sample) and found.semantic in ("", "id", "country_name")
    values, typos = found.most_common, words and found.most_common[0][1] >= spellings.USUAL_ROWS
    if found.distinct > len(values):
        values = tally.common(found.distinct) if typos else tally.look_alikes()
    return spellings.spellings_of([pair for pair in values if pair[0] not in blanks], typos=typos)


def has_unit(cell: str, column: Column) -> str:
    """Spark SQL that is true of a number with a % or a currency."""
    return f"{cell} RLIKE {quote_text(f'%|{CURRENCY}')} AND {is_readable(cell, column.type)}"


def stray(cell: str, fault: str) -> str:
    """Spark SQL that is true of a cell that has content, and this fault."""
    return f"{cell} RLIKE {quote_text(STRAY[fault][0])} AND NOT ({is_empty(cell)})"


def _with_writing(found: ColumnProfile, tally: Tally) -> ColumnProfile:
    # One pass picks the few cells that may have any of the faults.
    any_stray = quote_text("|".join(pattern for pattern, _ in STRAY.values()))
    short = f"length({CELL}) <= {max(map(len, PLACEHOLDERS))}"
    odd = tally.only(f"{CELL} RLIKE {any_stray} OR {CELL} = '' OR CASE WHEN {short} THEN {is_placeholder(CELL)} END")
    empty, placeholders, *strays = odd.count([is_empty(CELL), is_placeholder(CELL), *(stray(CELL, f) for f in STRAY)])
    return replace(
        found,
        empty=empty,
        placeholders=placeholders,
        placeholder_values=odd.only(is_placeholder(CELL)).common(MOST_COMMON) if placeholders else [],
        edge_spaces=strays[0],
        double_spaces=strays[1],
        non_printing=strays[2],
        lengths=tally.lengths(),
        shapes=shapes_of(tally),
    )

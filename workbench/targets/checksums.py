"""Hashes by which two tables' rows are compared: by value, whatever their order, and whatever types hold them."""

from collections.abc import Iterator, Sequence

import numpy as np

from workbench.core import types
from workbench.core.storage import Numbers, numbers_of
from workbench.core.table import Column
from workbench.core.types import BOOLEAN, DOUBLE, STRING, TIMESTAMP, Type
from workbench.engines import duck
from workbench.sources.faithful import currency
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause, expr, holds, listed, matches, plain_cast, plain_try_cast, when

Pair = tuple[Column, Column]
"""A column of the table in hand, and the other table's that it is compared with."""


def comparable(scan: Scan, own: Column, other: Column) -> Sql:
    """The same for both columns of a pair wherever their cells mean the same, and different wherever they do not."""
    mine, theirs = (STRING if column.undecided else column.type for column in (own, other))
    is_written = all(c.reading or kind == STRING for c, kind in ((own, mine), (other, theirs)))
    if (is_written and STRING in (mine, theirs)) or not _are_alike(mine, theirs):
        text = typed_text(scan, own)
        return expr(STRING, "nullif({}, '')", text) if own.reading or other.reading else text  # a CSV has one blank
    if mine == STRING:
        return _like(typed_text(scan, own), theirs)
    cell = scan.cell(own)
    value = _as_text(cell.sql, mine) if theirs == STRING else _common(cell.sql, mine, theirs)
    if own.reading and other.reading and mine.is_number and theirs.is_number and not (own.plain and other.plain):
        value = expr(STRING, "{} || {}", plain_cast(value, STRING), currency(typed_text(scan, own)))
    if not (own.unreadable or other.unreadable):
        return value
    return expr(STRING, "coalesce({}, {})", plain_cast(value, STRING), cell.junk or Sql("NULL"))


def _are_alike(*kinds: Type) -> bool:
    """Whether their values can be set against each other. Text is alike with numbers and times."""
    typed = [kind for kind in kinds if kind != STRING]
    numbers = all(kind.is_number or kind == BOOLEAN for kind in typed)
    return kinds[0] == kinds[1] or numbers or all(kind.is_temporal for kind in typed)


def _common(value: Sql, mine: Type, theirs: Type) -> Sql:
    if mine == theirs and mine != TIMESTAMP:  # which may be in nanoseconds on one side
        return value
    if mine.is_temporal:
        return _as_text(value, mine)
    if mine.is_floating or theirs.is_floating:
        value = plain_cast(value, types.INT) if mine == BOOLEAN else value
        double = plain_cast(plain_cast(value, STRING), DOUBLE)  # a float's 0.1 is a double's only by way of its text
        text = _as_text(double, DOUBLE)
        if mine.is_floating:
            return text
        survives = holds("{} = {}", plain_try_cast(plain_cast(double, STRING), value.type), value)
        return when(survives, text, expr(STRING, "'exactly ' || {}", value))
    places = max(mine.scale, theirs.scale)
    digits = max(kind.precision - kind.scale if kind.is_decimal else 19 for kind in (mine, theirs)) + places
    if not (mine.is_decimal or theirs.is_decimal):
        return plain_cast(value, types.BIGINT)
    return plain_cast(value, types.decimal(digits, places)) if digits <= types.MAX_DIGITS else _as_text(value, mine)


def _as_text(value: Sql, kind: Type) -> Sql:
    if kind.is_temporal:
        return plain_cast(value if kind == TIMESTAMP else plain_cast(value, TIMESTAMP), STRING)
    if kind.is_floating:  # adding 0 makes -0 into 0
        return plain_cast(expr(DOUBLE, "{} + 0", plain_cast(plain_cast(value, STRING), DOUBLE)), STRING)
    return _without_zeros(plain_cast(plain_cast(value, types.INT) if kind == BOOLEAN else value, STRING))


def _without_zeros(text: Sql) -> Sql:
    bare = expr(STRING, r"regexp_replace(rtrim(rtrim({}, '0'), '.'), '^(-?)(\.|$)', '\10\2')", text)
    return when(holds("contains({}, '.')", text), bare, text)


def _like(text: Sql, theirs: Type) -> Sql:
    """Text as the other side would write it, if it spells such a value. 007 is not the number 7."""
    if theirs == STRING:
        return text
    if theirs.is_temporal:
        moment = _as_text(plain_try_cast(text, types.TIMESTAMP_TZ), types.TIMESTAMP_TZ)
        written = when(
            matches(text, r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d(:\d\d)?)?)?"), moment
        )
    elif theirs == BOOLEAN:
        written = expr(STRING, "CASE lower({}) WHEN 'true' THEN '1' WHEN 'false' THEN '0' END", text)
    elif theirs.is_floating:
        number = r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|(?i:nan|-?inf(inity)?)"
        is_short = holds(r"length(trim(regexp_replace({}, '[eE].*|\D', '', 'g'), '0')) <= 17", text)
        written = when(
            holds("{} AND {}", matches(text, number), is_short), _as_text(plain_try_cast(text, DOUBLE), DOUBLE)
        )
    else:
        written = when(matches(text, r"-?(0|[1-9]\d*)\.\d+"), _without_zeros(text))
    return expr(STRING, "coalesce({}, {})", written, text)


def hashes(table: Table, *groups: Sequence[Pair]) -> list[Numbers]:
    """For each group of columns, the hash of every row's cells in them."""
    scan = Scan(table)
    wanted = [clause("hash({})", listed(comparable(scan, *pair) for pair in group)) for group in groups]
    found, done = [np.empty(table.rows, np.uint64) for _ in groups], 0
    for piece in duck.stream(scan.select(wanted)):
        for numbers, column in zip(found, piece.columns, strict=True):
            numbers[done : done + piece.num_rows] = numbers_of(column)
        done += piece.num_rows
    return found


def joined(parts: Iterator[Numbers] | Sequence[Numbers]) -> Numbers:
    return np.concatenate([np.zeros(0, np.uint64), *parts])


def checksum(rows: Numbers) -> str:
    return f"{int(rows.sum(dtype=np.uint64)):016x}"


def twins(ours: Numbers, theirs: Numbers) -> Numbers:
    """For each of ours, the place of one of theirs that is equal, or -1. None of theirs is used twice."""
    own_order, their_order = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    own, other = ours[own_order], theirs[their_order]
    at = np.searchsorted(other, own) + np.arange(len(own)) - np.searchsorted(own, own)
    is_found = at < np.searchsorted(other, own, side="right")
    found = np.full(len(own), -1)
    found[own_order[is_found]] = their_order[at[is_found]]
    return found


def unmatched(ours: Numbers, theirs: Numbers) -> tuple[Numbers, Numbers]:
    """The places, on each side, of the rows that the other lacks."""
    if len(ours) == len(theirs) and np.array_equal(np.sort(ours), np.sort(theirs)):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    found, is_left = twins(ours, theirs), np.ones(len(theirs), bool)
    is_left[found[found >= 0]] = False
    return np.flatnonzero(found < 0), np.flatnonzero(is_left)

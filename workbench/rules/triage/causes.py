"""Where a rule's failures come from, and which rules fail together. They are found in a sample, and counted in full."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import combinations
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import FrozenBitMap

from workbench.core.storage import Numbers, numbers_of
from workbench.core.table import Column, GivenTables
from workbench.core.words import percent
from workbench.engines import duck
from workbench.rules.filters import ValueFilter, matching
from workbench.rules.triage.concentration import CHANCE, LEAST_FAILURES, LEAST_RATIO, Feature, Part, Search, evidence
from workbench.rules.triage.reach import columns_judged, rows_judged
from workbench.sources.row_sets import drawn, sizes, union
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import clause, when

if TYPE_CHECKING:
    from workbench.rules.outcome import Outcome
    from workbench.rules.result import Result

FAILING_DRAWN, PASSING_DRAWN = 10_000, 20_000
LEAST_SHARED = 0.25
"""Of the failures of whichever of two rules has fewer."""
LEAST_LIFT = 1.25
"""A place with nearly all of the rows explains nothing, however clean the few others are."""
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Cause:
    rule_id: str
    where: str
    """In words, as in: vendor is B, and order_date is 2026-03-03 or later."""
    filters: tuple[ValueFilter, ...]
    failed: int
    judged: int
    share_of_failures: float
    share_of_rows: float
    failing: FrozenBitMap = field(repr=False, compare=False)

    def __str__(self) -> str:
        shares = percent(self.share_of_failures), percent(self.share_of_rows)
        return f"{shares[0]} of the failures are where {self.where}, which has {shares[1]} of the rows"

    def __repr__(self) -> str:
        return str(self)

    def spec(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("failed", "judged", "share_of_failures", "share_of_rows")}
        return {"where": self.where, "filters": [vars(wanted) for wanted in self.filters], **figures}


@dataclass(frozen=True)
class Together:
    rule_ids: tuple[str, str]
    both: int
    failed: tuple[int, int]
    by_chance: float
    failing: FrozenBitMap = field(repr=False, compare=False)

    def __str__(self) -> str:
        (a, b), shares = self.rule_ids, [percent(self.both / failed) for failed in self.failed]
        return f"{self.both:,} rows fail both {a} and {b}: {shares[0]} of those of {a}, and {shares[1]} of those of {b}"

    def __repr__(self) -> str:
        return str(self)

    def spec(self) -> dict[str, Any]:
        return {"rule_ids": list(self.rule_ids), "both": self.both, "by_chance": round(self.by_chance, 2)}


def causes(result: Result, rule_id: str) -> list[Cause]:
    """Waived rows are left out, and so are those that the rule did not judge."""
    table = result.table
    outcomes = [o for o in result.outcomes_of(rule_id) if o.rule.level != "table" and o.failing]
    failing = union(outcome.open for outcome in outcomes)
    if len(failing) < LEAST_FAILURES:
        return []
    tables = GivenTables({**result.others, "this": table, table.name: table, table.name.rpartition(".")[2]: table})
    judged = union(rows_judged(outcome, table, tables, result.clock) for outcome in outcomes)
    passing = judged - union(outcome.failing for outcome in outcomes)
    if not passing:
        return []
    bad, good = drawn(failing, FAILING_DRAWN), drawn(passing, PASSING_DRAWN)
    rows = np.sort(np.concatenate([bad, good]))
    sample, fails = table.pick(rows), np.isin(rows, bad)
    kept = _one_for_each_key(sample, fails, outcomes[0])
    features, labels = _features(sample, kept, outcomes)
    odds = (len(passing) / len(good)) / (len(failing) / fails[kept].sum())
    found = []
    for parts in Search(features, fails[kept], odds).places():
        said = [_said(part, labels[part.feature]) for part in parts]
        filters = tuple(wanted for _, own in said for wanted in own)
        there = [failing, passing]
        for wanted in filters:
            there = [own & matching(table, wanted) for own in there]
        failed, passed = sizes(there)
        shares = failed / len(failing), (failed + passed) / (len(failing) + len(passing))
        where = " and ".join(words for words, _ in said)
        found.append(Cause(outcomes[0].rule.id, where, filters, failed, failed + passed, *shares, there[0]))
    return [cause for cause in found if cause.share_of_failures >= LEAST_LIFT * cause.share_of_rows]


def _one_for_each_key(sample: Table, fails: Numbers, outcome: Outcome) -> Numbers:
    """Duplicates fail together and are alike, so they would count as more evidence than they are."""
    if outcome.rule.kind != "unique":
        return np.arange(len(fails))
    keys = zip(*sample.with_columns(outcome.marked).as_typed().to_pydict().values(), strict=True)
    last = {key: n for n, key in enumerate(keys) if fails[n]}
    return np.sort(np.concatenate([np.flatnonzero(~fails), list(last.values())]))


def _features(sample: Table, kept: Numbers, outcomes: Sequence[Outcome]) -> tuple[list[Feature], dict[Feature, Any]]:
    """The bad value itself explains nothing, so the columns that a rule judges count only as dates beside others."""
    own = {name for o in outcomes if o.marked != tuple(sample.names) for name in columns_judged(o, sample)}
    scan = Scan(sample)

    def is_dated(column: Column) -> bool:
        return column.type.name in ("date", "timestamp", "timestamp_tz") and not column.undecided

    columns = [
        c
        for c in sample.columns
        if not (c.is_flag or c.type.items) and (c.name not in own or (is_dated(c) and len(own) > len(outcomes)))
    ]
    cells = [
        clause("CAST({} AS DATE) - DATE '1970-01-01'", scan.cell(c).sql)
        if is_dated(c)
        else when(clause("NOT {}", scan.cell(c).blank), typed_text(scan, c))
        for c in columns
    ]
    labels: dict[Feature, Any] = {}
    for column, found in zip(columns, duck.fetch(scan.select(cells)).columns if cells else (), strict=True):
        found = found.combine_chunks().take(pa.array(kept))
        values = pc.unique(found).drop_null()
        values = values.sort() if is_dated(column) else values
        codes = numbers_of(pc.index_in(found, values).fill_null(-1)).astype(np.int64) + 1
        if column.name in own and found.null_count:  # the rule may be about just that
            continue
        blank_counts = not (is_dated(column) and column.unreadable)
        labels[Feature(column.name, codes, len(values) + 1, is_dated(column), blank_counts)] = values
    return list(labels), labels


def _said(part: Part, values: pa.Array) -> tuple[str, list[ValueFilter]]:
    name = part.feature.name
    if not part.feature.is_days or not part.low:
        one = ValueFilter(name, "=", values[part.low - 1].as_py()) if part.low else ValueFilter(name, "blank")
        return str(one), [one]
    first, last = (_day(values[code - 1].as_py()) for code in (part.low, part.high))
    ends = [ValueFilter(name, ">=", str(first)), ValueFilter(name, "<", str(last + timedelta(1)))]
    if part.low == 1 and part.high == len(values):
        return f"{name} is not blank", [ValueFilter(name, "filled")]
    if first == last:
        return f"{name} is {first}", ends
    if part.high == len(values):
        return f"{name} is {first} or later", ends[:1]
    return (f"{name} is {last} or earlier", ends[1:]) if part.low == 1 else (f"{name} is from {first} to {last}", ends)


def _day(number: int) -> date:
    return _EPOCH + timedelta(min(max(number, (date.min - _EPOCH).days), (date.max - _EPOCH).days - 1))


def together(result: Result, rule_id: str = "") -> list[Together]:
    """Pairs that share far more rows than chance would give, the most first: all, or those of one rule."""
    rows, own = result.table.rows, result.outcomes_of(rule_id)[0].rule.id if rule_id else ""
    failing = {name: some for name, some in result.open_by_rule.items() if len(some) >= LEAST_FAILURES}
    pairs: Iterable[tuple[str, str]] = combinations(failing, 2)
    if own:
        pairs = ((own, other) for other in failing if other != own and own in failing)
    pairs = list(pairs)

    def found() -> Iterator[Together]:
        for (a, b), both in zip(pairs, _shared(failing, pairs), strict=True):
            failed = len(failing[a]), len(failing[b])
            chance = failed[0] * failed[1] / rows
            is_many = both >= max(LEAST_FAILURES, LEAST_SHARED * min(failed), LEAST_RATIO * chance)
            if is_many and evidence(both, failed[0], failed[1], rows) > log(len(pairs) / CHANCE):
                yield Together((a, b), both, failed, chance, failing[a] & failing[b])

    return sorted(found(), key=lambda pair: -pair.both)


def _shared(failing: dict[str, FrozenBitMap], pairs: Sequence[tuple[str, str]]) -> list[int]:
    if all(isinstance(rows, FrozenBitMap) for rows in failing.values()):
        return [failing[a].intersection_cardinality(failing[b]) for a, b in pairs]
    return sizes([failing[a] & failing[b] for a, b in pairs])

"""Finds the rows that waivers are for, and writes waivers for rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import RuleError
from workbench.core.table import GivenTables
from workbench.rules.outcome import Outcome
from workbench.rules.rule import Declared
from workbench.rules.triage.leniency import leaving_out
from workbench.rules.triage.reach import columns_judged, named_in
from workbench.rules.verdicts import remembered
from workbench.rules.waivers import Waiver
from workbench.sources.anchors import cells_of, own_columns, rows_with
from workbench.sources.row_sets import among
from workbench.sources.table import Table


def can_be_waived(outcome: Outcome) -> bool:
    return outcome.rule.level != "table" and bool(outcome.failing)


def _watched(outcome: Outcome, table: Table) -> set[str]:
    """A change in any of these columns makes a waiver lapse."""
    return {*columns_judged(outcome, table), *named_in(outcome.rule.where, table)}


def with_waivers(
    outcome: Outcome, waivers: Iterable[Waiver], table: Table, declared: Declared, clock: Clock
) -> Outcome:
    own = tuple(
        w for w in waivers if w.rule.lower() == outcome.rule.id.lower() and not w.has_expired(clock.local.date())
    )
    if not (own and can_be_waived(outcome)):
        return outcome
    watched = frozenset(_watched(outcome, table))
    key = "waived", outcome.failing, watched, own
    found = remembered(table, key, GivenTables({}), clock, lambda _: _matched(own, watched, outcome.failing, table))
    return leaving_out(replace(outcome, waivers=found), FrozenBitMap(found), table, declared) if found else outcome


def _matched(
    waivers: Sequence[Waiver], watched: frozenset[str], failing: FrozenBitMap, table: Table
) -> dict[int, Waiver]:
    """One that fits more rows than it was written for holds for none, since nobody has seen the others."""
    alike: defaultdict[tuple[str, ...], list[Waiver]] = defaultdict(list)
    for waiver in waivers:
        if all(table.find(name) for name, _ in waiver.row):
            alike[tuple(table.column(name).name for name, _ in waiver.row)].append(waiver)
    found: dict[int, Waiver] = {}
    for names, some in alike.items():
        if watched <= set(names):
            matches = rows_with(table, failing, names, [[cell for _, cell in waiver.row] for waiver in some])
            found |= {row: w for w, rows in zip(some, matches, strict=True) if len(rows) <= w.copies for row in rows}
    return found


def waivers_for(
    outcomes: Sequence[Outcome], rows: FrozenBitMap, table: Table, declared: Declared, about: dict[str, object]
) -> list[Waiver]:
    """For some rows that fail one rule. A row goes by its key if that is enough to tell it, and else by every cell."""
    outcomes = list(filter(can_be_waived, outcomes))
    hits = among([outcome.failing for outcome in outcomes], rows)
    if strays := rows - FrozenBitMap.union(FrozenBitMap(), *hits):
        raise RuleError(f"Row {strays.min() + 1:,} does not fail {about['rule']}, so there is nothing to waive.")
    key = [column.name for name in declared.key if (column := table.find(name))]
    made: list[Waiver] = []
    for outcome, own in zip(outcomes, hits, strict=True):
        watched = _watched(outcome, table)
        every = [name for name in table.names if name in {*own_columns(table), *watched}]
        keyed = list(dict.fromkeys([*key, *(name for name in table.names if name in watched)]))
        for names in [keyed] * (len(key) == len(declared.key) > 0) + [every]:
            cells = cells_of(table, own, names) if own else []
            matches = rows_with(table, outcome.failing, names, cells) if own else []
            for row, alike in zip(cells, matches, strict=True):
                if len(alike) == 1 or names is every:
                    made.append(Waiver.of(about | {"row": dict(zip(names, row, strict=True)), "copies": len(alike)}))
                    own -= FrozenBitMap(alike)
    return list({waiver.id: waiver for waiver in made}.values())

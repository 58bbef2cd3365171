"""A rule's status with some of its failing rows left out: those that are waived, or were known before."""

from dataclasses import replace

import numpy as np
from pyroaring import FrozenBitMap

from workbench.rules.groups import groups_of, shares
from workbench.rules.outcome import Outcome
from workbench.rules.rule import Declared
from workbench.rules.severity import worst
from workbench.sources.anchors import hashes_of
from workbench.sources.row_sets import sizes
from workbench.sources.table import Table


def failures_in(outcome: Outcome, rows: FrozenBitMap, table: Table, declared: Declared) -> int:
    """How much of its `failed` these rows stand for. A query counts its own rows, of which one may have several."""
    rows = outcome.failing & rows
    if outcome.found is None or not rows:
        return sizes([rows])[0]
    key = tuple(getattr(outcome.rule, "key", None) or declared.key)
    ours = hashes_of(table.with_columns(key).only(rows).here(), key, as_key=True)
    return int(np.isin(hashes_of(outcome.found.here(), key, as_key=True), ours).sum())


def leaving_out(outcome: Outcome, rows: FrozenBitMap, table: Table, declared: Declared) -> Outcome:
    """Only statuses change, and the counts of `waived`, which is among `rows`."""
    rule, waived = outcome.rule, FrozenBitMap(outcome.waivers)
    groups = outcome.groups
    if groups:
        members = groups_of(table, rule.group_by)
        counts = dict(zip(members, shares(members, [outcome.failing & rows, outcome.failing & waived]), strict=True))
        groups = tuple(
            replace(g, status=rule.status_of(g.passed, g.failed - counts[g.values][1]), waived=counts[g.values][2])
            for g in groups
        )
    periods = tuple(
        (label, leaving_out(replace(part, waivers=outcome.waivers), rows, table, declared))
        for label, part in outcome.partitions
    )
    own = [rule.status_of(outcome.passed, outcome.failed - failures_in(outcome, rows, table, declared))]
    statuses = [part.status for _, part in periods] or [*own, *(group.status for group in groups)]
    passed_over = rule.level == "query" and bool(outcome.message)  # unreadable cells
    return replace(
        outcome,
        status=worst([*statuses, *["warning"] * passed_over]),
        waived=failures_in(outcome, waived, table, declared),
        groups=groups,
        partitions=periods,
    )

"""A result's details, as data frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core.storage import Numbers
from workbench.core.words import counted, listing
from workbench.rules.groups import groups_of, shares
from workbench.rules.messages import violations_in
from workbench.rules.outcome import Outcome
from workbench.rules.severity import kpi
from workbench.rules.waivers import WaiverState
from workbench.sources.row_sets import numbers
from workbench.sources.table import Table

if TYPE_CHECKING:
    import pandas as pd

_COUNTS = ["status", "passed", "failed", "waived", "blank", "filtered"]


def _frame(rows: Sequence[object], columns: list[str]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(rows), columns=columns)


def summary(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    about = ["description", "category", "severity", "level", "columns", "target", "value", "message"]
    news = ["new", "still_failing", "fixed"] * any(outcome.news for outcome in outcomes)
    return _frame([outcome.spec() for outcome in outcomes], ["id", *_COUNTS, *news, *about])


def cells(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    import pandas as pd

    marks = [(outcome, name) for outcome in outcomes if outcome.failing for name in outcome.marked or (None,)]
    rows = np.concatenate([np.zeros(0, np.int64), *(numbers(outcome.failing) for outcome, _ in marks)])
    order = np.argsort(rows, kind="stable")
    which = np.repeat(np.arange(len(marks)), [len(outcome.failing) for outcome, _ in marks])[order]
    labels = {"column": [name for _, name in marks], "rule_id": [outcome.rule.id for outcome, _ in marks]}
    return pd.DataFrame(
        {"row": rows[order] + 1} | {k: pd.array(v, dtype=object).take(which) for k, v in labels.items()}
    )


def messages(table: Table, outcomes: Sequence[Outcome], rows: Numbers) -> pd.DataFrame:
    found = violations_in(table, outcomes, rows.tolist(), table.pick(rows).as_typed().to_pydict())
    listed = [
        (row + 1, o.rule.id, message or o.rule.wording, "; ".join(o.notes(row)) or None)
        for row, violations in zip(rows.tolist(), found, strict=True)
        for o, message in ((outcomes[n], message) for n, message in violations)
    ]
    frame = _frame(listed, ["row", "rule_id", "message", "note"])
    return frame if any(o.news or o.waivers for o in outcomes) else frame.drop(columns="note")


def faults(table: Table, outcomes: Sequence[Outcome], most: int = 20) -> Iterator[str]:
    """A line for each, with its first bad cells."""
    for o in outcomes[:most]:
        rows = list(o.open[:3])
        cells = table.pick(rows).as_typed()[o.marked[0]].to_pylist() if rows and o.marked else []
        found = [
            f"row {row + 1} ({'blank' if cell is None else repr(cell[:40])})"
            for row, cell in zip(rows, cells, strict=False)
        ]
        count = f"{counted(o.failed, 'row')} {'fails' if o.failed == 1 else 'fail'}" * (
            o.failed > 0 and o.rule.level != "table"
        )
        count += f" ({o.waived:,} waived)" * bool(o.waived)
        count += f"{', such as' if o.failed > len(found) else ':'} {listing(found)}" * bool(found)
        about = (o.rule.wording, count, o.value and f"Found {o.value}", o.message.removesuffix("."))
        yield f"- {o.name} ({o.status if o.ran else 'did not run'}): {'. '.join(filter(None, about))}."
    if len(outcomes) > most:
        yield f"- and {len(outcomes) - most} more, which result.summary() lists."


def waivers(states: Sequence[WaiverState]) -> pd.DataFrame:
    listed = [
        (w.id, w.rule, state, [row + 1 for row in rows], dict(w.row), w.reason, w.owner, w.until or None)
        for w, state, rows in states
    ]
    return _frame(listed, ["id", "rule_id", "state", "rows", "cells", "reason", "owner", "until"])


def groups(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    listed = [
        (o.rule.id, o.target or None, g.label, *(getattr(g, name) for name in _COUNTS), g.score, g.value)
        for o in outcomes
        for g in o.groups
    ]
    return _frame(listed, ["id", "target", "group", *_COUNTS, "score", "value"])


class GroupScore(NamedTuple):
    values: tuple[str | None, ...]
    rows: int
    failed_rows: int
    row_score: float
    kpi: float | None
    """Over the rules that are grouped by the same columns, if there are any."""


def group_scores(
    table: Table, outcomes: Sequence[Outcome], failing: FrozenBitMap, by: list[str]
) -> Iterator[GroupScore]:
    statuses: dict[tuple[str | None, ...], list[str]] = {}
    for outcome in outcomes:
        if list(map(table.find, outcome.rule.group_by)) == list(map(table.column, by)):
            for group in outcome.groups:
                statuses.setdefault(group.values, []).append(group.status)
    groups = groups_of(table, by)
    for values, (rows, failed) in zip(groups, shares(groups, [failing]), strict=True):
        yield GroupScore(values, rows, failed, 1 - failed / rows, kpi(statuses.get(values, [])))


def scores(table: Table, outcomes: Sequence[Outcome], failing: FrozenBitMap, by: list[str]) -> pd.DataFrame:
    listed = [(*group.values, *group[1:]) for group in group_scores(table, outcomes, failing, by)]
    return _frame(listed, [*(table.column(name).name for name in by), *GroupScore._fields[1:]])

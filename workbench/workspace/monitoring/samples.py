"""Error samples: some bad values of each failed rule, kept for as long as its result is."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.workspace.monitoring.facts import iso
from workbench.workspace.store import Store, Transaction

MOST = 50
Samples = dict[str, Any]


def collected(result: Result) -> list[Samples]:
    return [
        {
            "check_name": o.rule.id,
            "check_type": o.rule.check_type,
            "time_scale": o.rule.time_scale,
            "check_category": o.rule.family(),
            "quality_dimension": o.rule.category,
            "column_name": ", ".join(o.marked),
            "error_samples_entries": entries,
        }
        for o in result.outcomes
        if o.failed and (entries := list(_entries(result, o)))
    ]


def _entries(result: Result, outcome: Outcome) -> Iterator[Samples]:
    """Without a key, a row goes by its number."""
    is_query = outcome.found is not None and not outcome.failing
    table = outcome.found if outcome.found is not None and is_query else result.table
    rows = list(range(min(table.rows, MOST)) if is_query else outcome.failing[:MOST] if outcome.failing else ())
    key = [column.name for name in result.declared.key if (column := table.find(name))]
    shown = table.names if is_query else outcome.marked
    for index, (row, cells) in enumerate(zip(rows, table.pick(rows).as_typed().to_pylist(), strict=True)):
        ids = [cells[name] or "" for name in key] or [str(row + 1)]
        yield {
            "sample_index": index,
            "result": ", ".join((cells[name] or "")[:1_000] for name in shown),
            **{f"row_id{n}": part for n, part in enumerate(ids, start=1)},
        }


def keep(transaction: Transaction, key: str, now: datetime, found: list[Samples]) -> None:
    for samples in found:
        transaction.execute("INSERT INTO samples VALUES (?, ?, ?)", [key, now.timestamp(), json.dumps(samples)])


def latest(store: Store, key: str, check_type: str, time_scale: str = "") -> list[Samples]:
    """Of each check, from the last run that collected any."""
    found = store.rows(
        "SELECT max(rowid), at, facts FROM samples WHERE key = ? AND facts ->> 'check_type' = ? "
        "AND ? IN ('', facts ->> 'time_scale') GROUP BY facts ->> 'check_name', facts ->> 'column_name' ORDER BY 1",
        *(key, check_type, time_scale),
    )
    return [json.loads(facts) | {"collected_at": iso(at)} for _, at, facts in found]

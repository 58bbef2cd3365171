"""Every table at a glance, the worst first."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from workbench.rules.severity import worst
from workbench.workspace.monitoring import history
from workbench.workspace.monitoring.facts import CODES, COUNTERS, iso
from workbench.workspace.monitoring.status import has_failed, kpi_of
from workbench.workspace.monitoring.watched import BROKEN, Watched
from workbench.workspace.store import Store

_RANKS = {"fatal": 0, "error": 1, "warning": 2, None: 3, "valid": 4}


class Cell(NamedTuple):
    """One category of one table, as its rules last found it."""

    status: str
    failing: int
    checks: int
    run: int
    """The run that found the worst."""


@dataclass
class Standing:
    table: str
    severity: str | None = None
    """None if it was never checked."""
    kpi: float | None = None
    row_score: float | None = None
    checked_at: str = ""
    rules_not_run: int = 0
    incidents: int = 0
    """Those that are open or acknowledged."""
    problem: str = ""
    categories: dict[str, Cell] = field(default_factory=dict)


@dataclass(frozen=True)
class Dashboard:
    tables: list[Standing]
    days: dict[str, list[int]]
    """For each day in UTC, how many checks had each status."""

    @property
    def kpi(self) -> float | None:
        return kpi_of([sum(counts[n] for counts in self.days.values()) for n in range(len(CODES))])


def dashboard(
    store: Store, keys: Mapping[str, str], rules: Mapping[str, Mapping[str, Watched]], now: datetime, days: int
) -> Dashboard:
    """`keys` gives each table's key in the history. Profiling rules are left out."""
    tables = {key: Standing(name) for name, key in keys.items()}
    active = {key: rules.get(name.lower(), {}) for name, key in keys.items()}
    waiting = {
        key: {rule_id for rule_id, rule in own.items() if rule.check_type != "profiling"} for key, own in active.items()
    }
    query = (
        "SELECT key, rule, category, logic, status, run, at FROM series WHERE label = '' AND status NOT NULL AND "
        "type <> 'profiling'"
    )
    latest = dict[str, float]()
    for key, rule, category, logic, code, run, at in store.rows(query):
        if rule in active.get(key, ()):
            cells, latest[key] = tables[key].categories, max(at, latest.get(key, 0))
            old = cells.get(category) or Cell(CODES[code], 0, 0, run)
            is_worse = (_rank(CODES[code]), -run) < (_rank(old.status), -old.run)
            status, run = (CODES[code], run) if is_worse else (old.status, old.run)
            cells[category] = Cell(status, old.failing + (code > 0), old.checks + 1, run)
            waiting[key] -= {rule} if active[key][rule].logic == logic else set()
    for key, standing in tables.items():
        standing.rules_not_run = len(waiting[key])
        if standing.categories:
            standing.severity, standing.checked_at = (
                worst(c.status for c in standing.categories.values()),
                iso(latest[key]),
            )
        if BROKEN in active[key]:
            standing.problem = active[key][BROKEN].wording
    _add_runs(store, tables)
    since = iso((now - timedelta(days - 1)).timestamp())[:10]
    by_day, by_table = dict[str, list[int]](), dict[str, list[int]]()
    for key, day, *counts in store.rows(
        f"SELECT key, day, {', '.join(COUNTERS)} FROM days WHERE day >= ? ORDER BY day", since
    ):
        for totals, name in ((by_day, day), (by_table, key)) if key in tables else ():
            totals[name] = [a + b for a, b in zip(totals.get(name, [0] * len(counts)), counts, strict=True)]
    for key, counts in by_table.items():
        tables[key].kpi = kpi_of(counts)
    ranked = sorted(
        tables.values(), key=lambda t: (_RANKS[t.severity], 100 if t.kpi is None else t.kpi, t.table.lower())
    )
    return Dashboard(ranked, by_day)


def _rank(status: str) -> int:
    return _RANKS[worst([status])]


def _add_runs(store: Store, tables: dict[str, Standing]) -> None:
    last = "SELECT {} FROM check_runs WHERE key = known.key {} ORDER BY at DESC, id DESC LIMIT 1"
    incidents = "SELECT count(*) FROM incidents WHERE key = known.key AND status IN ('open', 'acknowledged')"
    query = (
        f"SELECT key, ({last.format('iif(rows IS NULL, id, 0)', '')}), "
        f"({last.format('row_score', 'AND row_score NOT NULL')}), ({incidents})"
    )
    for key, unfinished, score, count in store.rows(
        f"{query} FROM (SELECT value AS key FROM json_each(?)) known", json.dumps(list(tables))
    ):
        standing = tables[key]
        standing.row_score, standing.incidents = score, count
        if unfinished and has_failed(run := history.runs(store, "id = ?", unfinished)[0]):
            standing.problem = run.message
        if standing.problem:
            standing.severity = worst([standing.severity or "valid", "error"])

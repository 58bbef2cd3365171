"""How a table stands: now, and over a recent while. The names are those that DQOps callers read."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from workbench.core.words import counted, percent
from workbench.rules.severity import EXECUTION_ERROR, STATUSES, worst
from workbench.workspace.catalog import Entry
from workbench.workspace.monitoring import history
from workbench.workspace.monitoring.facts import CODES, COMPLETED, COUNTERS, FAILED, CheckRun, iso
from workbench.workspace.monitoring.selection import fits
from workbench.workspace.monitoring.watched import BROKEN, Watched
from workbench.workspace.store import Store

CANCELLED = "Cancelled."
Facts = dict[str, Any]


@dataclass(frozen=True)
class Asked:
    since: datetime
    types: Collection[str]
    only_since: bool = False
    """Whether an older result does not count as the current one either."""
    group: str = ""
    rule: str = ""
    category: str = ""
    family: str = ""

    def takes(self, rule_id: str, check_type: str, category: str, family: str) -> bool:
        parts = ((self.rule, rule_id), (self.category, category), (self.family, family))
        return check_type in self.types and all(fits(pattern, own) for pattern, own in parts if pattern)


@dataclass(frozen=True)
class _Series:
    rule: str
    label: str
    type: str
    category: str
    family: str
    columns: list[str]
    logic: str
    current: str | None
    run: int
    at: float
    counts: list[int]


def kpi_of(counts: list[int]) -> float | None:
    return 100 * sum(counts[:2]) / sum(counts[:4]) if any(counts[:4]) else None


def has_failed(run: CheckRun | None) -> bool:
    return run is not None and run.status == FAILED and not run.message.startswith(CANCELLED)


def table_status(store: Store, key: str, entry: Entry, rules: Mapping[str, Watched], asked: Asked) -> Facts:
    """Keys that have no value are left out, so a table that was never checked has no severity."""
    every = [s for s in _series(store, key, rules, asked) if asked.takes(s.rule, s.type, s.category, s.family)]
    series = [s for s in every if (s.label and fits(asked.group, s.label) if asked.group else not s.label)]
    runs = history.runs(store, "key = ?", key, most=20)
    schema, _, name = entry.name.partition(".")
    known = {s.rule: s.logic for s in series if s.current}
    wanted = {rule_id: rule for rule_id, rule in rules.items() if asked.takes(rule_id, *rule[1:4]) and not asked.group}
    score = store.rows(
        "SELECT row_score FROM check_runs WHERE key = ? AND row_score NOT NULL ORDER BY at DESC, id DESC LIMIT 1", key
    )

    def checks(some: Iterable[_Series]) -> Facts:
        return _each(some, lambda s: [s.rule], lambda rule_id, own: _check(own, rules.get(rule_id), runs))

    def dimensions(some: Iterable[_Series]) -> Facts:
        return _each(some, lambda s: [s.category], lambda category, own: {"dimension": category} | _rolled(own))

    found = {
        "connection_name": entry.connection_name,
        "schema_name": schema,
        "table_name": name,
        "total_row_count": next((run.rows for run in runs if run.status == COMPLETED), entry.rows),
        **_rolled(series),
        "row_score": score[0][0] if score else None,
        "rules_not_run": [rule_id for rule_id, rule in wanted.items() if known.get(rule_id) != rule.logic],
        "last_run": _present(runs[0].to_dict()) if runs else None,
        "checks": checks(series),
        "columns": _each(
            series,
            lambda s: s.columns,
            lambda _, own: _rolled(own) | {"checks": checks(own), "dimensions": dimensions(own)},
        ),
        "dimensions": dimensions(series),
        "data_groups": _each(every, lambda s: [s.label] * bool(s.label), lambda _, own: _rolled(own)),
    }
    if BROKEN in rules or has_failed(runs[0] if runs else None):  # what was last found may no longer hold
        for part in ("current_severity", "highest_historical_severity"):
            found[part] = worst([str(found.get(part, "valid")), "error"])
    is_damaged = runs and runs[0].highest_severity == "warning" and not runs[0].counts[STATUSES.index("warning")]
    for part in ("current_severity", "highest_historical_severity") if is_damaged else ():
        found[part] = found.get(part) and worst([str(found[part]), "warning"])
    return _present(found)


def _series(store: Store, key: str, rules: Mapping[str, Watched], asked: Asked) -> Iterator[_Series]:
    sums = ", ".join(f"count(*) FILTER (WHERE r.status = {code})" for code in range(len(CODES)))
    for rule, label, kind, category, family, columns, logic, status, run, at, *counts in store.rows(
        f"SELECT s.rule, s.label, s.type, s.category, s.family, s.columns, s.logic, s.status, s.run, s.at, {sums} "
        "FROM series s LEFT JOIN results r ON r.series = s.id AND r.at >= ? WHERE s.key = ? "
        "GROUP BY s.rule, s.target, s.label",
        asked.since.timestamp(),
        key,
    ):
        stands = status is not None and rule in rules and not (asked.only_since and at < asked.since.timestamp())
        if stands or any(counts):
            current = CODES[status] if stands else None
            yield _Series(rule, label, kind, category, family, json.loads(columns), logic, current, run, at, counts)


def _each(
    series: Iterable[_Series], names: Callable[[_Series], list[str]], told: Callable[[str, list[_Series]], Facts]
) -> Facts:
    found: dict[str, list[_Series]] = {}
    for one in series:
        for name in names(one):
            found.setdefault(name, []).append(one)
    return {name: told(name, own) for name, own in found.items()}


def _rolled(series: list[_Series]) -> Facts:
    counts = [sum(s.counts[n] for s in series) for n in range(len(CODES))]
    current = [s.current for s in series if s.current]
    ever = [*current, *(status for status, count in zip(CODES, counts, strict=True) if count)]
    return _present(
        {
            "current_severity": worst(current) if current else None,
            "highest_historical_severity": worst(ever) if ever else None,
            "last_check_executed_at": iso(max(s.at for s in series)) if series else None,
            "executed_checks": sum(counts),
            **dict(zip(COUNTERS, counts, strict=True)),
            "data_quality_kpi": kpi_of(counts),
        }
    )


def _check(series: list[_Series], rule: Watched | None, runs: list[CheckRun]) -> Facts:
    found, last = _rolled(series), max(series, key=lambda s: (s.at, s.run))
    is_broken = any(s.current == EXECUTION_ERROR for s in series)
    later = next((run for run in runs if run.id > last.run and last.rule in run.rule_ids), None)
    columns = list(dict.fromkeys(name for s in series for name in s.columns))
    return _present(
        found
        | ({"current_severity": EXECUTION_ERROR} if is_broken else {})
        | {
            "last_executed_at": found.pop("last_check_executed_at"),
            "last_check_executed_at": None,
            "column_name": ", ".join(columns) or None,
            "check_type": last.type,
            "category": last.family,
            "quality_dimension": last.category,
            "description": rule and rule.wording,
            "last_run_id": last.run,
            "last_run_status": later.status if later else FAILED if is_broken else COMPLETED,
        }
    )


def _present(facts: Facts) -> Facts:
    return {key: value for key, value in facts.items() if value is not None}


def exit_code(status: Facts) -> int:
    broken = any(check.get("current_severity") == EXECUTION_ERROR for check in status["checks"].values())
    last = status.get("last_run", {})
    failed = last.get("status") == FAILED and not last["message"].startswith(CANCELLED)
    if broken or failed or "current_severity" not in status or BROKEN in status["rules_not_run"]:
        return 4
    return max(STATUSES.index(status["current_severity"]), int(bool(status["rules_not_run"])))


def headline(status: Facts) -> str:
    if "current_severity" not in status:
        return "It has not been checked."
    parts = [f"{status['current_severity']}, and at worst {status['highest_historical_severity']}."]
    parts += [f"KPI {percent(status['data_quality_kpi'] / 100)}."] if "data_quality_kpi" in status else []
    parts += [f"Row score {percent(status['row_score'])}."] if "row_score" in status else []
    if waiting := status["rules_not_run"]:
        parts.append(f"{counted(len(waiting), 'rule has', 'rules have')} not run since being added or changed.")
    if (last := status.get("last_run", {})).get("status") == FAILED:
        parts.append(f"The last run failed: {last['message']}")
    return " ".join(parts)

"""Records each run of a table's rules, and reads it back."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core.errors import NotFoundError
from workbench.rules.kinds.history import NeedsHistory, Point
from workbench.rules.outcome import GroupResult, Outcome
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.rules.severity import worst
from workbench.sources.table import Origin
from workbench.workspace import views
from workbench.workspace.catalog import Catalog, Entry, entry_for, write_table
from workbench.workspace.monitoring.facts import (
    CODES,
    COUNTERS,
    DIED,
    FAILED,
    CheckRun,
    checks_in,
    iso,
    logic_of,
    tally,
)
from workbench.workspace.monitoring.settings import Retention
from workbench.workspace.store import Store, Transaction

_RUNS = "SELECT id, facts, claim, id IN (SELECT run FROM kept) FROM check_runs"
_RESULT = (
    "run",
    "at",
    "period",
    "status",
    "passed",
    "failed",
    "waived",
    "blank",
    "filtered",
    "value",
    "low",
    "high",
    "message",
)


class RecordedPast:
    def __init__(self, store: Store, key: str, now: datetime, before: int | None = None) -> None:
        """Of the runs `before` one, or of all."""
        self._store, self._key, self.now, self._before = store, key, now, before or 2**62

    def points(self, series: str, rule: NeedsHistory) -> Sequence[Point]:
        known = "FROM measures WHERE key = ?1 AND series = ?2 AND run < ?3 AND at <= ?4"
        values = self._key, series, self._before, self.now.timestamp()
        if rule.since_last_run:
            found = self._store.rows(
                f"SELECT at, value {known} AND rule = ?5 ORDER BY at DESC, run DESC LIMIT 1", *values, rule.id
            )
        else:
            since = (self.now - timedelta(rule.looks_back() * 2)).timestamp()
            # Every run knows the number of rows, so a new rule about that has a history from the start.
            counts = (
                "SELECT at, rows FROM check_runs WHERE key = ?1 AND ?2 = 'rows' AND id < ?3 AND at BETWEEN ?5 AND ?4"
            )
            query = f"SELECT at, value {known} AND at >= ?5 UNION {counts} AND rows IS NOT NULL ORDER BY 1"
            found = self._store.rows(query, *values, since)
        return [(datetime.fromtimestamp(at, self.now.tzinfo), str(value)) for at, value in found]


def past_when_browsing(store: Store, key: str, version: str, now: datetime) -> RecordedPast:
    """Rows that the last run has seen are judged as they were then, and not against themselves."""
    query = (
        "SELECT id, at, version FROM check_runs WHERE key = ? AND rows IS NOT NULL ORDER BY at DESC, id DESC LIMIT 1"
    )
    for run, at, seen in store.rows(query, key):
        if seen == version:
            return RecordedPast(store, key, datetime.fromtimestamp(at, now.tzinfo), run)
    return RecordedPast(store, key, now)


def begin(transaction: Transaction, key: str, run: CheckRun, now: datetime, claim: str) -> CheckRun:
    values = [key, now.timestamp(), claim, _facts(run)]
    added = transaction.execute("INSERT INTO check_runs (key, at, claim, facts) VALUES (?, ?, ?, ?)", values)
    return replace(run, id=added.lastrowid or 0)


def _facts(run: CheckRun) -> str:
    return json.dumps({key: value for key, value in run.to_dict().items() if key not in ("id", "has_rows")})


def finish(transaction: Transaction, run: CheckRun, *, is_whole: bool) -> None:
    table = run.result.table if run.result else None
    values = [_facts(run), table and table.version, table and table.rows, run.row_score if is_whole else None, run.id]
    transaction.execute(
        "UPDATE check_runs SET facts = ?, version = ?, rows = ?, row_score = ?, claim = '' WHERE id = ?", values
    )


def add_results(
    transaction: Transaction,
    key: str,
    run: int,
    now: datetime,
    rules: Sequence[Rule],
    outcomes: Sequence[Outcome],
    *,
    every_target: bool,
) -> None:
    """A series is one rule on one target, as a whole or in one group. It keeps its latest status at hand."""
    at, execute, versions = now.timestamp(), transaction.execute, dict[str, tuple[int, str]]()
    for rule in rules:
        spec = json.dumps(rule.spec())
        query = "INSERT INTO rule_specs (spec) VALUES (?) ON CONFLICT DO UPDATE SET spec = spec RETURNING id"
        versions[rule.id] = execute(query, [spec]).fetchall()[0][0], logic_of(rule)
    for rule_id, target in dict.fromkeys((o.rule.id, None if every_target else o.target) for o in outcomes):
        query = "UPDATE series SET status = NULL WHERE key = ? AND rule = ? AND target = coalesce(?, target)"
        execute(query, [key, rule_id, target])
    for outcome in outcomes:
        rule, (spec_id, logic) = outcome.rule, versions[outcome.rule.id]
        by_group: dict[str, list[tuple[str, Outcome | GroupResult]]] = {"": list(checks_in(outcome))}
        for period, check in checks_in(outcome):
            for group in check.groups:
                by_group.setdefault(group.label or "(empty)", []).append((period, group))
        for label, checks in by_group.items():
            status = CODES.index(worst(check.status for _, check in checks) if label else outcome.status)
            about = [rule.check_type, rule.category, rule.family(), json.dumps(outcome.marked), logic, status, run, at]
            ((series,),) = execute(
                "INSERT INTO series (key, rule, target, label, type, category, family, columns, logic, status, run, "
                "at) VALUES (?, ?, ?, ?, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE SET "
                "(type, category, family, logic, status, run, at) = (?5, ?6, ?7, ?9, ?10, ?11, ?12), "
                "columns = iif(?10 = 4, columns, ?8) RETURNING id",
                [key, rule.id, outcome.target, label, *about],
            ).fetchall()
            for period, c in checks:
                figures = [CODES.index(c.status), c.passed, c.failed, c.blank, c.filtered, c.value]
                values = [
                    series,
                    at,
                    run,
                    period,
                    *figures,
                    *(c.expected or (None, None)),
                    getattr(c, "message", "") or None,
                ]
                execute(
                    f"INSERT OR REPLACE INTO results VALUES ({'?, ' * len(values)}?, ?)", [*values, spec_id, c.waived]
                )
        for name, value in outcome.measures:
            execute("INSERT INTO measures VALUES (?, ?, ?, ?, ?, ?)", [key, name, at, run, rule.id, value])
    added = ", ".join(f"{name} = {name} + excluded.{name}" for name in COUNTERS)
    counts = tally(o for o in outcomes if o.rule.check_type != "profiling")
    execute(
        f"INSERT INTO days VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET {added}", [key, iso(at)[:10], *counts]
    )


@contextmanager
def keeping(catalog: Catalog, result: Result) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """What brings a result back, and the files that it needs. The table's own version is simply held on to."""
    with ExitStack() as stack:
        table = result.table
        if "limited" in table.origin.found:  # which is no version of the workspace's
            table = replace(write_table(table, stack.enter_context(catalog.new_file(".parquet"))), origin=Origin())
        entries = {"": asdict(entry_for(table.name, table, version=table.version))}
        for number, outcome in enumerate(result.outcomes):
            if outcome.found is not None and outcome.failed:
                stored = write_table(outcome.found, stack.enter_context(catalog.new_file(".parquet")))
                entries[str(number)] = asdict(entry_for(outcome.rule.id, stored))
        yield views.record_of(result) | {"tables": entries}, [entry["file"] for entry in entries.values()]


def keep(
    transaction: Transaction, key: str, run: int, result: Result, record: dict[str, Any], files: list[str]
) -> None:
    flags = pa.record_batch({"failing": pa.array([o.failing.serialize() for o in result.outcomes], pa.binary())})
    transaction.execute("INSERT INTO kept VALUES (?, ?, ?, ?)", [run, key, json.dumps(record), flags.serialize()])
    for name in files:
        transaction.execute("INSERT OR IGNORE INTO files VALUES (?, NULL, 0)", [name])
        transaction.execute("INSERT INTO pins VALUES (?, ?)", [run, name])


def prune(transaction: Transaction, key: str, retention: Retention, now: datetime) -> None:
    execute, oldest = transaction.execute, now.timestamp() - max(retention.days, 1) * 86_400
    recent = (
        "SELECT run FROM kept JOIN check_runs ON id = run WHERE kept.key = ?1 AND at >= ?3 ORDER BY run DESC LIMIT ?2"
    )
    execute(f"DELETE FROM kept WHERE key = ?1 AND run NOT IN ({recent})", [key, retention.failing_rows, oldest])
    execute("DELETE FROM results WHERE series IN (SELECT id FROM series WHERE key = ?) AND at < ?", [key, oldest])
    for table in ("check_runs", "measures", "series", "samples"):
        execute(f"DELETE FROM {table} WHERE key = ? AND at < ?", [key, oldest])
    execute("DELETE FROM days WHERE key = ? AND day < ?", [key, iso(oldest)[:10]])


def runs(store: Store, where: str, *values: object, most: int = 100) -> list[CheckRun]:
    """The latest first."""
    return [
        _run(store, *row)
        for row in store.rows(f"{_RUNS} WHERE {where} ORDER BY at DESC, id DESC LIMIT {int(most)}", *values)
    ]


def _run(store: Store, number: int, facts: str, claim: str, has_rows: int) -> CheckRun:
    if claim and not store.is_held(claim):
        # It may have just ended.
        _, facts, claim, has_rows = (store.rows(f"{_RUNS} WHERE id = ?", number) or [(0, facts, claim, 0)])[0]
        facts = json.dumps(json.loads(facts) | {"status": FAILED, "message": DIED}) if claim else facts
    given = json.loads(facts)
    counts = [given.pop(name) for name in COUNTERS]
    return CheckRun(number, **given, counts=counts, has_rows=bool(has_rows))


def results(store: Store, key: str, rule_id: str, group: str = "", most: int = 2_000) -> list[dict[str, Any]]:
    """Of one rule, oldest first, each with the `rule` as it was then."""
    columns = ", ".join(f"r.{name}" for name in _RESULT)
    found = store.rows(
        f"SELECT {columns}, s.target, p.spec FROM series s JOIN results r ON r.series = s.id "
        "JOIN rule_specs p ON p.id = r.spec WHERE s.key = ? AND s.rule = ? COLLATE NOCASE AND s.label = ? "
        "ORDER BY r.at DESC, r.run DESC, r.period DESC LIMIT ?",
        *(key, rule_id, group, most),
    )
    rows = (dict(zip((*_RESULT, "target", "rule"), row, strict=True)) for row in reversed(found))
    return [
        row | {"at": iso(row["at"]), "status": CODES[row["status"]], "rule": json.loads(row["rule"])} for row in rows
    ]


def kept_result(catalog: Catalog, run: CheckRun) -> Result:
    found = catalog.store.rows("SELECT record, flags FROM kept WHERE run = ?", run.id)
    if not found:
        why = run.message or "Only the latest runs keep theirs."
        raise NotFoundError(f"The rows of run {run.id}, of {run.started_at[:10]}, are not kept. {why}")
    record, schema = json.loads(found[0][0]), pa.schema({"failing": pa.binary()})
    flags = pa.ipc.read_record_batch(pa.py_buffer(found[0][1]), schema)[0].to_pylist()
    tables = {name: catalog.table(Entry(**entry)) for name, entry in record["tables"].items()}
    result = views.restored(tables[""], record, list(map(FrozenBitMap.deserialize, flags)))
    outcomes = (replace(outcome, found=tables.get(str(n))) for n, outcome in enumerate(result.outcomes))
    return replace(result, outcomes=tuple(outcomes))

"""Checks a table with the workspace's tables at hand, and decides whether that is a recorded run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from workbench.core.clock import Clock
from workbench.core.errors import RuleError
from workbench.core.table import GivenTables
from workbench.rules.check import run_rules
from workbench.rules.evaluate import Scope
from workbench.rules.files import RuleSet, load_rules
from workbench.rules.kinds.history import NeedsHistory
from workbench.rules.result import Result
from workbench.rules.rule import Declared
from workbench.sources.options import ReadOptions
from workbench.sources.read import read_with, reader
from workbench.sources.table import Table
from workbench.workspace.readable import WorkspaceTables

if TYPE_CHECKING:
    from workbench.workspace.home import Workspace


def check(
    home: Workspace,
    table: Any,
    rules: Any,
    tables: Mapping[str, Any],
    *,
    stored: bool,
    timezone: str,
    clock: Clock | None,
    record: bool,
    engine: Any,
    only_new: bool,
    since: int | None,
) -> Result:
    name = table.name if isinstance(table, Table) else table if home.has(table) else ""
    if rules is None and not home.has(name):
        raise RuleError(f"Give the rules to check with: {table} is not a table of the workspace, so it has none.")
    now = clock.now if clock else home.now()
    if record and not engine and rules is None and isinstance(table, str) and not (tables and home.catalog.reach):
        from workbench.workspace.monitoring import recording

        request = recording.Request(
            home.user, now, stored=stored, timezone=timezone, tables=tables, only_new=only_new, since=since
        )
        run, failure = recording.record(home, name, request) or (None, None)
        if failure:
            raise failure
        if run and run.result:
            return run.result
    if only_new or since is not None:
        raise RuleError(
            "Only a recorded run, of a table by its own rules, is compared with earlier runs. Use compared_with."
        )
    given, opened = _rules_for(home, name, rules), home.table if stored else home.current
    if engine:
        place, there = home.catalog.connections.place, reader(engine, [], home.catalog.connections)
        table = there(opened(table) if home.has(table) else place(table), given.read)
        tables = {key: data if home.has(data) else there(place(data)) for key, data in tables.items()}
    return evaluate(home, table, given, tables, opened, Clock(timezone or given.timezone or "UTC", now), None)


def _rules_for(home: Workspace, name: str, rules: Any) -> RuleSet:
    """The table's own, or those given. If they declare no key and no tags, they get the table's."""
    if rules is None:
        return home.rulebook.applying(name)
    given = load_rules(home.file(rules), table=name)
    if home.has(name) and given.declared == Declared():
        return replace(given, declared=home.rulebook.read(name).declared)
    return given


def evaluate(
    home: Workspace,
    table: Any,
    given: RuleSet,
    tables: Mapping[str, Any],
    opened: Callable[[str], Table],
    clock: Clock,
    scope: Scope | None,
) -> Result:
    """Without a `scope` it is no recorded run, though its rules can see those."""

    def resolved(data: Any, options: ReadOptions) -> Table:
        return read_with(opened(data) if home.has(data) else home.catalog.connections.place(data), options)

    checked = resolved(table, given.read)
    if scope is None and any(isinstance(rule, NeedsHistory) for rule in given.rules) and home.has(checked.name):
        scope = Scope(home.monitoring.past_of(checked, clock))
    named = {key: resolved(data, ReadOptions()) for key, data in tables.items()}
    return run_rules(checked, given, GivenTables(named, WorkspaceTables(home, checked, opened)), clock, scope)


def cannot_run_notes(home: Workspace, table: str) -> list[str]:
    """For whoever has just added rules."""
    return [f"{outcome.name} cannot run yet. {outcome.message}" for outcome in home.cannot_run(table)]

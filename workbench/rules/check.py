"""`wb.check`: every rule on one table. A broken rule breaks only itself."""

from collections.abc import Mapping
from typing import Any

from workbench.core.clock import Clock
from workbench.core.errors import CancelledError, ReadError, WorkbenchError
from workbench.core.jobs import checkpoint
from workbench.core.table import GivenTables, Tables
from workbench.rules import severity
from workbench.rules.files import assign_ids, load_rules
from workbench.rules.result import Outcome, Result
from workbench.rules.rule import Rule
from workbench.rules.verdicts import judge
from workbench.sources.read import read, read_with
from workbench.sources.table import Table


def check(table: Any, rules: Any, tables: Mapping[str, Any] | None = None, *, timezone: str = "") -> Result:
    """Checks a table against rules: a path, or a list of Rule objects or of dicts shaped like the YAML.

    `tables` are the other tables that the rules may read. Checking the same Table again runs only what changed.
    """
    given = load_rules(rules, table=table.name if isinstance(table, Table) else "")
    others = GivenTables({name: read(data) for name, data in (tables or {}).items()})
    return run_rules(read_with(table, given.read), given.rules, others, Clock(timezone or given.timezone or "UTC"))


def run_rules(table: Table, rules: list[Rule], tables: Tables, clock: Clock) -> Result:
    """The result keeps the rules, so they must be copies that nobody will edit."""
    assign_ids(rules)
    active = [rule for rule in rules if rule.active]
    readable = _WithItself(table, tables)
    outcomes = []
    for done, rule in enumerate(active):
        checkpoint(f"Checking {rule.id}", done / len(active))
        outcomes.append(_outcome(rule, table, readable, clock))
    others = {name: other for name, other in readable.used.items() if isinstance(other, Table) and other is not table}
    return Result(table, tuple(rules), tuple(outcomes), clock, others)


class _WithItself:
    """The given tables and, under its own name, the one being checked. It notes which are asked for."""

    def __init__(self, table: Table, tables: Tables) -> None:
        self._own, self._tables = GivenTables({table.name: table}), tables
        self.used: dict[str, Any] = {}

    def names(self) -> list[str]:
        return [*self._tables.names(), *self._own.names()]

    def find(self, name: str) -> Any:
        if name.lower() not in self.used:
            found = self._tables.find(name)
            self.used[name.lower()] = self._own.find(name) if found is None else found
        return self.used[name.lower()]


def _outcome(rule: Rule, table: Table, tables: Tables, clock: Clock) -> Outcome:
    try:
        marked = tuple(dict.fromkeys(table.column(name).name for name in rule.marked(table)))
        verdict = judge(table, rule.condition(table), rule.where, rule.blanks == "fail", tables, clock)
    except (CancelledError, ReadError):
        raise
    except WorkbenchError as error:
        return Outcome(rule, severity.EXECUTION_ERROR, message=str(error))
    failed, message = len(verdict.failing), ""
    status = severity.status(rule.severity, rule.thresholds, verdict.passed, failed)
    if not (verdict.passed or failed or rule.allow_empty):
        why = "the table is empty" if not table.rows else "all are blank or left out by where"
        status, message = "warning", f"It judged no row: {why}. Set allow_empty if that is fine."
    filtered = table.rows - verdict.passed - failed - verdict.blank
    return Outcome(rule, status, verdict.passed, verdict.blank, filtered, verdict.failing, marked, message)

"""`wb.check`: every rule on one table."""

from collections.abc import Mapping
from typing import Any

from workbench.core.clock import Clock
from workbench.core.jobs import checkpoint
from workbench.core.table import GivenTables, TableData, Tables
from workbench.rules.evaluate import Evaluation, Scope
from workbench.rules.files import RuleSet, assign_ids, load_rules
from workbench.rules.result import Result
from workbench.sources.read import reader
from workbench.sources.table import Table


def check(
    table: Any, rules: Any, tables: Mapping[str, Any] | None = None, *, timezone: str = "", engine: Any = None
) -> Result:
    """Checks a table against rules: a path, or a list of Rule objects or of dicts shaped like the YAML.

    `tables` are the other tables that the rules may read. Checking the same Table again runs only what changed.
    `engine` is a Spark Connect URL, a SparkSession, or the name of a saved one.
    """
    given = load_rules(rules, table=table.name if isinstance(table, Table) else "")
    opened = reader(engine, [table, *(tables or {}).values()])
    others = GivenTables({name: opened(data) for name, data in (tables or {}).items()})
    return run_rules(opened(table, given.read), given, others, Clock(timezone or given.timezone or "UTC"))


def run_rules(table: Table, given: RuleSet, tables: Tables, clock: Clock, scope: Scope | None = None) -> Result:
    """The result keeps the rules, so they must be copies that nobody will edit."""
    assign_ids(given.rules)
    rules = [rule.on_table(table.name) for rule in given.rules]
    active = [rule for rule in rules if rule.active]
    readable = _WithItself(table, tables)
    evaluation, outcomes = Evaluation(table, readable, clock, given.declared, scope or Scope()), []
    evaluation.prepare(active)
    for done, rule in enumerate(active):
        checkpoint(f"Checking {rule.id}", done / len(active))
        outcomes += evaluation.outcomes(rule)
    if given.waivers:
        from workbench.rules.triage.waiving import with_waivers

        outcomes = [with_waivers(outcome, given.waivers, table, given.declared, clock) for outcome in outcomes]
    others = {name: other for name, other in readable.used.items() if isinstance(other, Table) and other is not table}
    return Result(table, tuple(rules), tuple(outcomes), clock, others, given.declared, given_waivers=given.waivers)


class _WithItself:
    """The given tables and the one being checked, as `this` and by its name. It notes which are asked for."""

    def __init__(self, table: Table, tables: Tables) -> None:
        self._own, self._tables = GivenTables({table.name: table}), tables
        self.used: dict[str, TableData | None] = {"this": table}

    def names(self) -> list[str]:
        return [*self._tables.names(), *self._own.names(), "this"]

    def find(self, name: str) -> TableData | None:
        if name.lower() not in self.used:
            found = self._tables.find(name)
            self.used[name.lower()] = self._own.find(name) if found is None else found
        return self.used[name.lower()]

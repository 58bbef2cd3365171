"""What a rule looked at: which columns, and which rows."""

from contextlib import suppress

from pyroaring import FrozenBitMap
from sqlglot import exp

from workbench.core.clock import Clock
from workbench.core.errors import SqlError
from workbench.core.table import TableData, Tables
from workbench.rules.outcome import Outcome
from workbench.rules.partitions import UNREADABLE, Period, in_period
from workbench.rules.verdicts import Asked, judge
from workbench.sources.row_sets import every_row, union
from workbench.sparksql.parse import parse


def named_in(text: str, table: TableData) -> list[str]:
    """The table's columns that some Spark SQL names, in its subqueries too."""
    found = (table.find(node.name) for node in parse(text).find_all(exp.Column)) if text.strip() else ()
    return list(dict.fromkeys(column.name for column in found if column))


def columns_judged(outcome: Outcome, table: TableData) -> list[str]:
    return list(dict.fromkeys([*outcome.marked, *named_in(outcome.rule.condition(table), table)]))


def rows_judged(outcome: Outcome, table: TableData, tables: Tables, clock: Clock) -> FrozenBitMap:
    """Those that passed or failed. If the other tables are no longer at hand, all that `where` keeps."""
    rule = outcome.rule
    if not (outcome.blank or outcome.filtered):
        return every_row(table)
    periods = [Period.of(label) for label, _ in outcome.partitions if label != UNREADABLE]
    wheres = [in_period(rule, table, period).where for period in periods] or [rule.where]
    for condition in [rule.condition(table)] * (rule.level == "row" and outcome.blank > 0) + ["TRUE"]:
        with suppress(SqlError):
            asked = (Asked(condition, where, all_rows=True) for where in wheres)
            return union([outcome.failing, *(judge(table, one, tables, clock).passing for one in asked)])
    return every_row(table)

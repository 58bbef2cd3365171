"""A rule of the catalogue, as the rule in SQL that it stands for."""

from workbench.core.errors import RuleError
from workbench.core.table import TableData
from workbench.rules.kinds.custom import EACH, Expression, Query
from workbench.rules.kinds.history import NeedsHistory
from workbench.rules.kinds.tables import Schema
from workbench.rules.rule import Declared, Rule
from workbench.sparksql.rewrite import bracketed, renamed_columns

_STAND_IN = "each_of_the_columns"


def conditions(rule: Rule, table: TableData, declared: Declared) -> str:
    """The Spark SQL of all of its targets together."""
    parts = [aimed.condition(table) for _, aimed in rule.targets(table, declared)]
    return parts[0] if len(parts) == 1 else " AND ".join(map(bracketed, parts)) or "TRUE"


def as_sql_rule(rule: Rule, table: TableData, declared: Declared | None = None) -> Rule:
    """It fails the same rows, and keeps the ID, the description and the other settings."""
    if isinstance(rule, Expression | Query):
        return rule.copy()
    if isinstance(rule, Schema):
        raise RuleError("SQL cannot ask about the types and order of columns, so this rule stays as it is.")
    if isinstance(rule, NeedsHistory):
        raise RuleError("SQL cannot ask about earlier runs, so this rule stays as it is.")
    targets = rule.targets(table, declared := declared or Declared())
    each = {renamed_columns(aimed.condition(table), {name.lower(): _STAND_IN}) for name, aimed in targets if name}
    own = {
        "expression": conditions(rule, table, declared),
        "columns": [c for _, aimed in targets for c in aimed.marked(table)],
    }
    if len(each) == 1:  # written once, so that each column still gets a result of its own
        own["expression"] = each.pop().replace(_STAND_IN, EACH)
    if rule.level == "table" and len(targets) == 1:
        own["value"] = targets[0][1].measure(table)
    common = {key: value for key, value in rule.spec().items() if key in Rule.fields()}
    return Rule(
        **common | own | {"kind": "expression" if rule.level == "row" else "aggregate", "description": rule.wording}
    )

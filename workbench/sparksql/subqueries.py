"""Queries inside expressions: IN, EXISTS, and those that give one value."""

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.core.types import BOOLEAN
from workbench.sparksql.compare import matching_keys
from workbench.sparksql.dispatch import translates
from workbench.sparksql.queries import query
from workbench.sparksql.relations import Opened
from workbench.sparksql.scope import Scope
from workbench.sparksql.tree import Lookup, Sql, all_of, clause, expr, first_of, holds, listed, not_null, when
from workbench.sparksql.values import Value, junk_of


def _inner(node: exp.Expr, scope: Scope) -> tuple[Opened, Sql | None]:
    """The subquery's rows, and the unreadable cell, if any, that it takes from the row outside."""
    before = len(scope.reads)
    relation = query(node, Scope(scope.context, outer=scope, named_queries=scope.named_queries))
    scope.context.reorders_rows = True
    return relation.opened(scope.context), junk_of(scope.reads[before:])


def _unless_spoilt(found: Sql, junk: Sql | None) -> Value:
    """A row that was found is found. One that was not may have been missed because of an unreadable cell."""
    if junk is None:
        return Value(found)
    spoilt = when(holds("{} IS NOT TRUE", found), junk)
    return Value(when(holds("{} IS NULL", spoilt), found), spoilt)


def in_subquery(key: list[Value], node: exp.Expr, scope: Scope) -> Value:
    reads = len(scope.reads)
    rows, junk = _inner(node, scope)
    if len(rows.values) != len(key):
        raise SqlError(f"IN compares {len(key)} value(s) here, but its subquery gives {len(rows.values)} column(s).")
    ours, theirs = zip(*(matching_keys(*pair) for pair in zip(key, rows.values, strict=True)), strict=True)
    packed = "{}" if len(key) == 1 else "row({})"
    known = clause(f"SELECT {packed} FROM {{}} WHERE {{}}", listed(theirs), rows.item, all_of(map(not_null, theirs)))
    found = expr(BOOLEAN, f"{packed} IN ({{}})", listed(ours), known)
    if len(key) == 1 and ours[0].type.is_integer and theirs[0].type.is_integer and len(scope.reads) == reads:
        found = Lookup(found.template, found.parts, BOOLEAN)
    return _unless_spoilt(when(all_of(map(not_null, ours)), found), junk)


@translates(exp.Exists)
def _exists(node: exp.Exists, scope: Scope) -> Value:
    rows, junk = _inner(node.this, scope)
    return _unless_spoilt(holds("EXISTS (SELECT 1 FROM {})", rows.item), junk)


@translates(exp.Subquery, exp.Select)
def _single(node: exp.Expr, scope: Scope) -> Value:
    rows, junk = _inner(node, scope)
    if len(rows.values) != 1:
        raise SqlError("A subquery that stands for a value must give one column.")
    value = rows.values[0].through(lambda part: expr(part.type, "SELECT {} FROM {}", part, rows.item))
    if junk is not None:
        value = Value(when(holds("{} IS NULL", junk), value.sql), first_of([junk, value.junk]))
    scope.reads.append(value)
    return value

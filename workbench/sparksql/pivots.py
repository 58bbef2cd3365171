"""PIVOT and UNPIVOT, written as the plain queries that mean the same."""

from functools import reduce

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.sparksql.functions.registry import is_aggregate
from workbench.sparksql.names import result_name
from workbench.sparksql.parse import understood

_NAMING = ("columns", "identify_pivot_strings", "prefixed_pivot_columns", "pivot_column_naming", "value_columns_first")


def everything_in(source: exp.Expr) -> exp.Select:
    return _select([exp.Star()], source)


def _select(results: list[exp.Expr], source: exp.Expr, **clauses: exp.Expr | None) -> exp.Select:
    return exp.Select(expressions=results, from_=exp.From(this=source.copy()), **clauses)


def _named(value: exp.Expr, name: str) -> exp.Expr:
    return exp.Alias(this=value, alias=exp.to_identifier(name, quoted=True))


def spelt_out(pivot: exp.Pivot, source: exp.Expr, names: list[str], *, blanks: bool = False) -> exp.Expr:
    """`names` are the columns of `source`. Those that the pivot does not mention are carried along.

    With `blanks`, a cell that has no rows is NULL, even if it is a count.
    """
    understood(pivot, "expressions", "fields", "unpivot", "include_nulls", "alias", *_NAMING)
    choice = pivot.fields[0]
    if len(pivot.fields) > 1 or not choice.expressions or pivot.find(exp.Tuple):
        raise SqlError("On DuckDB PIVOT and UNPIVOT take one column and a list, as in FOR year IN (2025, 2026).")
    used = {column.name.lower() for column in pivot.find_all(exp.Column)}
    kept: list[exp.Expr] = [exp.column(name, quoted=True) for name in names if name.lower() not in used]
    options = [(item.this, item.alias) if item.alias else (item, result_name(item)) for item in choice.expressions]
    if pivot.unpivot:
        return _long(pivot, source, kept, options)
    results = []
    for value, label in options:
        for aggregate in pivot.expressions:
            name = f"{label}_{result_name(aggregate)}" if len(pivot.expressions) > 1 else label
            results.append(_named(_cell(aggregate.unalias(), choice.this, value, blanks), name))
    group = exp.Group(expressions=[column.copy() for column in kept]) if kept else None
    return _select(kept + results, source, group=group)


def _cell(aggregate: exp.Expr, key: exp.Expr, value: exp.Expr, blanks: bool) -> exp.Expr:
    def among_its_rows(call: exp.Expr) -> exp.Expr:
        return exp.Filter(
            this=call, expression=exp.Where(this=exp.NullSafeEQ(this=key.copy(), expression=value.copy()))
        )

    result = aggregate.transform(lambda node: among_its_rows(node.copy()) if is_aggregate(node) else node)
    if not blanks:
        return result
    rows = among_its_rows(exp.Anonymous(this="count", expressions=[exp.Star()]))
    return exp.Case(ifs=[exp.If(this=exp.GT(this=rows, expression=exp.Literal.number(0)), true=result)])


def _long(pivot: exp.Pivot, source: exp.Expr, kept: list[exp.Expr], options: list[tuple[exp.Expr, str]]) -> exp.Expr:
    selects: list[exp.Expr] = []
    for column, label in options:
        results = [
            _named(exp.Literal.string(label), pivot.fields[0].this.name),
            _named(column.copy(), pivot.expressions[0].name),
        ]
        filled = exp.Where(this=exp.Not(this=exp.Is(this=column.copy(), expression=exp.Null())))
        where = None if pivot.args.get("include_nulls") else filled
        selects.append(_select([part.copy() for part in kept] + results, source, where=where))
    return reduce(lambda a, b: exp.Union(this=a, expression=b, distinct=False), selects)

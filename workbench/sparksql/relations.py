"""A query's result, before it is run, and the ways of combining such results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, STRING
from workbench.sparksql.casts import plain_text
from workbench.sparksql.compare import alike
from workbench.sparksql.scope import Context, SortKey
from workbench.sparksql.tree import Refusal, Spark, Sql, clause, expr, is_null, listed, literal, null, plain_cast
from workbench.sparksql.values import Value


@dataclass(frozen=True)
class Relation:
    names: list[str]
    values: list[Value]
    order: list[SortKey]
    """The order of its rows. It is carried as hidden columns, and only the last step sorts."""
    body: Sql
    """Everything after the SELECT list."""
    extras: tuple[Sql, ...] = ()

    def _columns(self) -> Iterator[tuple[str, Sql | None]]:
        for n, value in enumerate(self.values):
            yield f"v{n}", None if isinstance(value.sql, Refusal) else value.sql
            yield f"j{n}", value.junk
            yield f"t{n}", value.typed
        yield from ((f"o{n}", key.sql) for n, key in enumerate(self.order))
        yield from ((f"x{n}", extra) for n, extra in enumerate(self.extras))

    @property
    def select(self) -> Sql:
        columns = [clause(f"{{}} AS {name}", sql) for name, sql in self._columns() if sql is not None]
        return clause("SELECT {} {}", listed(columns), self.body)

    def opened(self, context: Context, select: Sql | None = None) -> Opened:
        """This relation as a subquery in FROM."""
        alias = context.alias()

        def cell(n: int, value: Value) -> Value:
            sql = value.sql if isinstance(value.sql, Refusal) else Sql(f"{alias}.v{n}", type=value.type)
            junk = value.junk and Sql(f"{alias}.j{n}", type=STRING)
            typed = value.typed and Sql(f"{alias}.t{n}", type=STRING)
            return as_cell(Value(sql, junk, typed, value.reading))

        order = [replace(key, sql=Sql(f"{alias}.o{n}", type=key.sql.type)) for n, key in enumerate(self.order)]
        item = clause(f"({{}}) AS {alias}", select or self.select)
        return Opened(alias, [cell(n, value) for n, value in enumerate(self.values)], order, item)


@dataclass(frozen=True)
class Opened:
    alias: str
    values: list[Value]
    order: list[SortKey]
    item: Sql


def as_cell(value: Value) -> Value:
    """A result that an unreadable cell spoilt is itself an unreadable cell, with that text."""
    if value.typed is not None or value.junk is None or value.type.items or value.type.is_interval:
        return value
    return replace(value, typed=expr(STRING, "coalesce({}, {})", value.junk, plain_text(value.sql)))


def order_by(keys: Sequence[SortKey]) -> Sql:
    return clause("ORDER BY {}", listed(key.clause for key in keys)) if keys else Sql("")


def in_order(keys: Sequence[SortKey]) -> Sql:
    """On Spark, one value that sorts as these keys do."""
    if any(key.descending for key in keys):
        return Refusal("On Spark, this cannot follow a descending order. Use max_by, or a window with ROWS.")
    parts = (key.sql if key.blanks_first else listed([is_null(key.sql), key.sql]) for key in keys)
    return Spark("struct({})", (listed(parts),)) if keys else literal(0)


def position(order: Sequence[SortKey]) -> Sql:
    """One number that sorts the rows as these keys do."""
    if len(order) == 1 and order[0] == SortKey(order[0].sql.as_type(BIGINT)):
        return order[0].sql
    return expr(BIGINT, "row_number() OVER ({})", order_by(order)) if order else plain_cast(literal(1), BIGINT)


def of_group(value: Value, order: Sequence[SortKey]) -> Value:
    """A key of GROUP BY. Equal values may be typed differently, and the first spelling stands for them."""
    if value.typed is None:
        return value
    if len(order) == 1 and not order[0].descending:
        return replace(value, typed=expr(STRING, "arg_min({}, {})", value.typed, order[0].sql))
    return replace(
        value,
        typed=expr(STRING, "first({} {})", value.typed, order_by(order)).on_spark(
            "min_by({}, {})", value.typed, in_order(order)
        ),
    )


def first_rows(order: Sequence[SortKey]) -> list[SortKey]:
    """Groups come in the order of their first rows."""
    return [replace(key, sql=expr(key.sql.type, "max({})" if key.descending else "min({})", key.sql)) for key in order]


def distinct(relation: Relation, context: Context, select: Sql | None = None, having: str = "") -> Relation:
    rows = relation.opened(context, select)
    keys = [part for value in rows.values for part in value.key]
    keys += [Sql(f"{rows.alias}.x{n}") for n in range(len(relation.extras))]
    body = clause(f"FROM {{}} GROUP BY {{}} {having}", rows.item, listed(keys))
    context.reorders_rows = True
    return Relation(relation.names, [of_group(v, rows.order) for v in rows.values], first_rows(rows.order), body)


def combined(op: str, relations: Sequence[Relation], context: Context, *, every: bool) -> Relation:
    """UNION, INTERSECT or EXCEPT: all are a UNION ALL that is then grouped, so keys compare in one way."""
    if len({len(relation.values) for relation in relations}) > 1:
        raise SqlError(f"Each side of {op} must have the same number of columns.")
    context.reorders_rows = True
    sides = [relation.opened(context) for relation in relations]
    columns = [_stacked(column) for column in zip(*(side.values for side in sides), strict=True)]
    parts = []
    for number, side in enumerate(sides):
        values = [column[number] for column in columns]
        order = [SortKey(expr(BIGINT, "CAST({} AS BIGINT)", number)), SortKey(position(side.order))]
        part = Relation(relations[0].names, values, order, clause("FROM {}", side.item))
        if every and op != "UNION":  # the nth copy of a row is matched with the other side's nth
            keys = listed(key for value in values for key in value.key)
            part = replace(part, extras=(expr(BIGINT, "row_number() OVER (PARTITION BY {} ORDER BY 0 + 0)", keys),))
        parts.append(part)
    stack = listed((part.select for part in parts), " UNION ALL ")
    if every and op == "UNION":
        rows = parts[0].opened(context, stack)
        return Relation(parts[0].names, rows.values, rows.order, clause("FROM {}", rows.item))
    having = {"UNION": "", "INTERSECT": "HAVING min(o0) < max(o0)", "EXCEPT": "HAVING max(o0) = 0"}[op]
    return distinct(parts[0], context, stack, having)


def _stacked(column: Sequence[Value]) -> list[Value]:
    """One column's values from each side, with the same type and the same parts."""
    if len({(value.type, value.reading) for value in column}) > 1:
        column = [replace(value, typed=value.typed and value.text, reading=None) for value in alike(column)]
    if any(value.junk for value in column):
        column = [replace(value, junk=value.junk or null(STRING)) for value in column]
    if any(value.typed for value in column):
        column = [replace(value, typed=value.typed or as_cell(value).text) for value in column]
    return list(column)

"""The FROM clause: tables, subqueries, VALUES, joins and exploded arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, INT
from workbench.sparksql.compare import alike, condition, matching_keys
from workbench.sparksql.dispatch import translate
from workbench.sparksql.functions.registry import Call
from workbench.sparksql.parse import located, understood
from workbench.sparksql.pivots import everything_in, spelt_out
from workbench.sparksql.relations import Relation, as_cell
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Field, Scope, SortKey, fields_of
from workbench.sparksql.tree import TRUE, Sql, all_of, clause, expr, holds, is_null, listed, literal, when
from workbench.sparksql.values import Value, chosen

EXPLODES = ("explode", "explode_outer", "posexplode", "posexplode_outer")
QueryTranslator = Callable[[exp.Expr, Scope], Relation]


@dataclass(frozen=True)
class Rows:
    fields: list[Field]
    order: list[SortKey]
    item: Callable[[], Sql]
    """Called last, when it is known which columns are read."""


_ONE_ROW = Rows([], [], lambda: Sql("(SELECT 1)"))


def rows_of(select: exp.Select, scope: Scope, query: QueryTranslator) -> Rows:
    start = select.args.get("from_")
    rows = _with_joins(_item(start.this, scope, query) if start else _ONE_ROW, select, scope, query)
    for lateral in select.args.get("laterals") or ():
        if not (isinstance(lateral.this, exp.Anonymous) and lateral.this.name.lower() in EXPLODES):
            raise SqlError("LATERAL VIEW works with explode and posexplode on DuckDB.")
        outer = bool(lateral.args.get("outer"))
        rows = exploded(rows, lateral.this, lateral.alias_column_names, scope, lateral.alias, outer=outer)
    return rows


def _with_joins(rows: Rows, node: exp.Expr, scope: Scope, query: QueryTranslator) -> Rows:
    for join in node.args.get("joins") or ():
        if isinstance(lateral := join.this, exp.Lateral) and isinstance(lateral.this, exp.Subquery):
            inner = query(lateral.this, replace(scope, outer=replace(scope, fields=rows.fields)))
            right = _opened(inner, lateral, scope, lateral.alias)
            right = replace(right, item=partial(clause, "LATERAL {}", right.item()))
        elif isinstance(lateral, exp.Lateral) and lateral.this.name.lower() in EXPLODES and not join.args.get("on"):
            rows = exploded(rows, lateral.this, lateral.alias_column_names, scope, lateral.alias, outer=bool(join.side))
            continue
        else:
            right = _item(join.this, scope, query)
        rows = _joined(rows, right, join, scope)
    return rows


def _item(node: exp.Expr, scope: Scope, query: QueryTranslator) -> Rows:
    context = scope.context
    if node.args.get("pivots"):
        source = node.copy()
        pivot = source.args["pivots"].pop()
        names = query(everything_in(source), scope).names
        result = query(spelt_out(pivot, source, names), scope)
        # Spark has a quicker way for numbers, which leaves empty cells NULL.
        if not pivot.unpivot and all(value.type.is_number for value in result.values[-len(pivot.expressions) :]):
            result = query(spelt_out(pivot, source, names, blanks=True), scope)
        return _opened(result, pivot, scope, pivot.alias)
    understood(node, "this", "db", "catalog", "alias", "expressions")
    if isinstance(node, exp.Subquery) and node.this.args.get("joins") and not isinstance(node.this, exp.Select):
        understood(node, "this")
        first = node.this.copy()
        first.set("joins", None)
        rows = _with_joins(_item(first, scope, query), node.this, scope, query)
        return replace(rows, item=lambda: clause("({})", rows.item()))
    if isinstance(node, exp.Table):
        function = node.this.name.lower() if isinstance(node.this, exp.Anonymous) else ""
        if function in EXPLODES:
            made = exploded(_ONE_ROW, node.this, node.alias_column_names, scope, node.alias, outer=False)
            return replace(made, item=lambda: clause("({})", made.item()))
        if function == "range":
            return _opened(_counted_rows(node.this, scope), node, scope, node.alias)
        if not isinstance(node.this, exp.Identifier):
            raise SqlError("FROM takes a table's name or a subquery. SQL here reads no files and calls no functions.")
        name = ".".join(part.name for part in node.parts)
        if name.lower() in scope.named_queries:
            return _opened(scope.named_queries[name.lower()](), node, scope, node.alias or name)
        try:
            scan = Scan(context.table(name), context.alias())
        except SqlError as error:
            raise located(error, context.text, node) from None
        fields = fields_of(scan, node.alias or name)
        names = _aliases(node, [field.name for field in fields])
        return Rows(
            [replace(f, name=n) for f, n in zip(fields, names, strict=True)], [SortKey(scan.row)], scan.relation
        )
    if isinstance(node, exp.Subquery):
        return _opened(query(node.this, scope), node, scope, node.alias)
    if isinstance(node, exp.Values):
        return _opened(listed_rows(node, scope), node, scope, node.alias)
    raise SqlError(f"{node.sql('spark')[:60]} cannot stand in FROM on DuckDB.")


def _counted_rows(call: exp.Expr, scope: Scope) -> Relation:
    limits = Call("range", call.expressions, scope).arguments("int! int!? int!?")
    if limits[2:] == [0]:
        raise SqlError("range needs a step other than 0.")
    number = Sql("id", type=BIGINT)
    order = SortKey(number, descending=len(limits) == 3 and limits[2] < 0)
    return Relation(
        ["id"], [Value(number)], [order], clause("FROM range({}) AS counted(id)", listed(map(literal, limits)))
    )


def _aliases(node: exp.Expr, names: list[str]) -> list[str]:
    given = node.alias_column_names
    if given and len(given) != len(names):
        raise SqlError(f"{node.alias} names {len(given)} columns, but there are {len(names)}.")
    return given or names


def renamed(relation: Relation, node: exp.Expr) -> Relation:
    return replace(relation, names=_aliases(node, relation.names))


def _opened(relation: Relation, node: exp.Expr, scope: Scope, table: str) -> Rows:
    rows = relation.opened(scope.context)
    fields = [Field.of(*pair, table) for pair in zip(renamed(relation, node).names, rows.values, strict=True)]
    return Rows(fields, rows.order, lambda: rows.item)


def listed_rows(node: exp.Values, scope: Scope) -> Relation:
    rows = [[translate(cell, scope) for cell in row.expressions or [row]] for row in node.expressions]
    if len(set(map(len, rows))) > 1:
        raise SqlError("Each row of VALUES must have the same number of values.")
    columns = [alike(column) for column in zip(*rows, strict=True)]
    tuples = [clause("({})", listed([literal(n), *(column[n].sql for column in columns)])) for n in range(len(rows))]
    names = [f"col{n}" for n in range(1, len(columns) + 1)]
    body = clause(f"FROM (VALUES {{}}) AS listed(r, {', '.join(names)})", listed(tuples))
    values = [Value(Sql(name, type=column[0].type)) for name, column in zip(names, columns, strict=True)]
    return Relation(names, values, [SortKey(Sql("r", type=BIGINT))], body)


def _joined(left: Rows, right: Rows, join: exp.Join, scope: Scope) -> Rows:
    understood(join, "this", "on", "side", "kind", "using", "method")
    if join.method not in ("", "NATURAL"):
        raise SqlError(f"{join.method} JOIN is not Spark SQL.")
    scope.context.reorders_rows = True
    shared = [name.name for name in join.args.get("using") or ()]
    if join.method:
        theirs = {field.name.lower() for field in right.fields if not field.qualified_only}
        shared = [field.name for field in left.fields if field.name.lower() in theirs and not field.qualified_only]
    keys = [(_using(left, name, scope), _using(right, name, scope)) for name in shared]
    test = all_of(holds("{} = {}", *matching_keys(*pair)) for pair in keys)
    if on := join.args.get("on"):
        test = condition(translate(on, replace(scope, fields=left.fields + right.fields, joining=True))).sql
    filtering = join.kind in ("SEMI", "ANTI")
    word = join.kind if filtering else join.side or "INNER"

    def item() -> Sql:
        return clause(f"{{}} {word} JOIN {{}} ON {{}}", left.item(), right.item(), test)

    if filtering:
        return Rows(left.fields, left.order, item)
    merged = [Field(name, partial(_merged, *pair, join.side)) for name, pair in zip(shared, keys, strict=True)]
    lowered = {name.lower() for name in shared}
    rest = [replace(f, qualified_only=True) if f.name.lower() in lowered else f for f in left.fields + right.fields]
    return Rows(merged + rest, [replace(key, blanks_first=False) for key in left.order + right.order], item)


def _using(rows: Rows, name: str, scope: Scope) -> Value:
    side = Scope(scope.context, rows.fields)
    if (value := side.find(name)) is None:
        raise side.unknown(name)
    return value


def _merged(left: Value, right: Value, side: str) -> Value:
    if side != "FULL":
        return right if side == "RIGHT" else left
    left, right = alike([left, right])
    return as_cell(chosen([(Value(left.blank), right)], left))


def exploded(rows: Rows, call: exp.Expr, names: list[str], scope: Scope, table: str = "", *, outer: bool) -> Rows:
    """One row for each element. The new columns come last."""
    if len(call.expressions) != 1:
        raise SqlError(f"{call.name} takes one array.")
    array = translate(call.expressions[0], replace(scope, fields=rows.fields))
    if array.type.name not in ("array", "map"):
        raise SqlError(f"{call.name} needs an array, such as split(text, ',') gives, or a map.")
    scope.context.reorders_rows = True
    alias, function = scope.context.alias(), call.name.lower()
    at, is_map = Sql(f"{alias}.position", type=INT), array.type.name == "map"
    values = {"pos": Value(at)} if function.startswith("pos") else {}
    for name, kind in zip(("key", "value") if is_map else ("col",), array.type.items, strict=True):
        values[name] = as_cell(Value(Sql(f"{alias}.element" + f".{name}" * is_map, type=kind), array.junk))
    if names and len(names) != len(values):
        raise SqlError(f"{call.name} gives {len(values)} columns.")
    items = expr(array.type, "map_entries({})", array.sql) if is_map else array.sql
    if array.junk is not None:  # an unreadable array gives one unreadable element, so that its row is not lost
        items = when(is_null(array.junk), items, Sql("[NULL]"))
    select = "SELECT unnest({0}) AS element, CAST(generate_subscripts({0}, 1) - 1 AS INT) AS position"
    elements = clause(f"LATERAL ({select}) AS {alias}", items)
    elements = elements.on_spark(f"LATERAL posexplode({{}}) AS {alias}(position, element)", items)
    word = "LEFT" if outer or function.endswith("outer") else "INNER"
    fields = [Field.of(name, value, table) for name, value in zip(names or values, values.values(), strict=True)]
    return Rows(
        rows.fields + fields,
        [*rows.order, SortKey(at)],
        lambda: clause(f"{{}} {word} JOIN {{}} ON {{}}", rows.item(), elements, TRUE),
    )

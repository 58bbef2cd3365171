"""SELECT, with its grouping, sorting and named subqueries."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.sparksql.casts import members_of
from workbench.sparksql.compare import condition, sortable
from workbench.sparksql.dispatch import translate
from workbench.sparksql.functions.registry import is_aggregate
from workbench.sparksql.joins import EXPLODES, Rows, exploded, listed_rows, renamed, rows_of
from workbench.sparksql.names import result_name
from workbench.sparksql.parse import understood
from workbench.sparksql.relations import Relation, combined, distinct, first_rows, of_group, order_by
from workbench.sparksql.scope import Field, Scope, SortKey
from workbench.sparksql.tree import Literal, Sql, all_of, clause, holds, listed, plain_cast
from workbench.sparksql.values import Value

_ENDINGS = ("with_", "order", "limit", "offset")
_CLAUSES = ("expressions", "from_", "joins", "laterals", "where", "group", "having", "qualify", "windows", "distinct")
Output = tuple[str, exp.Expr | Field]


def query(node: exp.Expr, around: Scope) -> Relation:
    """`around` has no columns of its own. It brings the named queries, and the outer query if there is one."""
    if named := node.args.get("with_"):
        understood(named, "expressions")
        for cte in named.expressions:
            queries = around.named_queries | {cte.alias.lower(): partial(_named, cte, around)}
            around = replace(around, named_queries=queries)
    if isinstance(node, exp.Select):
        return _limited(_select(node, around), node, around)
    if isinstance(node, exp.SetOperation):
        understood(node, "this", "expression", "distinct", *_ENDINGS)
        sides = [query(side, around) for side in (node.this, node.expression)]
        relation = combined(node.key.upper(), sides, around.context, every=not node.args.get("distinct"))
    elif isinstance(node, exp.Subquery):
        understood(node, "this", *_ENDINGS)
        relation = query(node.this, around)
    elif isinstance(node, exp.Values):
        relation = listed_rows(node, around)
    else:
        raise SqlError("Only a SELECT query is allowed here: SQL can read tables, and change nothing.")
    return _limited(_sorted_outside(relation, node, around), node, around)


def _named(cte: exp.CTE, around: Scope) -> Relation:
    return renamed(query(cte.this, around), cte)


def _select(node: exp.Select, around: Scope) -> Relation:
    understood(node, *_CLAUSES, *_ENDINGS, "hint")
    rows = rows_of(node, around, query)
    rows, outputs = _outputs(node, rows, around)
    windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
    scope = replace(around, fields=rows.fields, order=rows.order, windows=windows, reads=[], windows_read=[])
    clauses = []
    if where := node.args.get("where"):
        test = translate(where.this, replace(scope, joining=True, windows_allowed=False))
        clauses.append(clause("WHERE {}", condition(test).sql))
    if node.args.get("group") or node.args.get("having") or any(map(_aggregates, node.expressions)):
        scope, grouping = _grouped(node, outputs, scope)
        clauses.append(grouping)
        has_subquery = any(item.find(exp.Select) for item in node.expressions)
        if scope.context.cluster and has_subquery and node.args.get("group") and not _has_totals(node.args["group"]):
            rows, scope, clauses = *_grouped_first(rows, scope, clauses), []
    values = []
    for name, output in outputs:
        values.append(_value(output, scope))
        scope = replace(scope, results=scope.results | {name.lower(): values[-1]})
    # Of no rows, Spark gives no grand total.
    tests = {"having": [holds("count(*) > 0")] if _has_totals(node.args.get("group")) else [], "qualify": []}
    for word, wanted in tests.items():
        if found := node.args.get(word):
            wanted.append(condition(translate(found.this, scope)).sql)
        if wanted:
            word = "where" if word == "having" and scope.lifted else word
            clauses.append(clause(f"{word.upper()} {{}}", all_of(wanted)))
    names, unique = [name for name, _ in outputs], node.args.get("distinct")
    order = [] if unique else _sort_keys(node, values, replace(scope, preferred=scope.results))
    relation = Relation(names, values, [*order, *scope.order], clause("FROM {} {}", rows.item(), listed(clauses, " ")))
    if not unique:
        return relation
    understood(unique)
    return _sorted_outside(distinct(relation, scope.context), node, around)


def _outputs(node: exp.Select, rows: Rows, around: Scope) -> tuple[Rows, list[Output]]:
    outputs: list[Output] = []
    fields = rows.fields
    for item in node.expressions:
        call = item.this if isinstance(item, exp.Alias | exp.Aliases) else item
        if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star)):
            outputs += [(field.name, field) for field in _starred(item, fields, around)]
        elif isinstance(call, exp.Anonymous) and call.name.lower() in EXPLODES:
            names = [name.name for name in item.expressions] if isinstance(item, exp.Aliases) else [item.alias]
            known = len(rows.fields)
            rows = exploded(rows, call, [name for name in names if name], around, outer=False)
            outputs += [(field.name, field) for field in rows.fields[known:]]
        else:
            outputs.append((result_name(item), item.unalias()))
    if not outputs:
        raise SqlError("SELECT needs at least one column.")
    return rows, outputs


def _starred(item: exp.Expr, fields: list[Field], around: Scope) -> list[Field]:
    star = item.this if isinstance(item, exp.Column) else item
    understood(star, "except_")
    table = ".".join(part.name for part in item.parts[:-1]).lower() if isinstance(item, exp.Column) else ""
    found = [field for field in fields if (table in field.tables if table else not field.qualified_only)]
    if table and not found and (struct := replace(around, fields=fields).find(table)) is not None:
        members = zip(struct.type.fields, members_of(struct.sql), strict=False)
        found = [Field.of(name, Value(member, struct.junk)) for name, member in members]
    if table and not found:
        raise SqlError(f"FROM has no table {table}.")
    left_out = {column.name.lower() for column in star.args.get("except_") or ()}
    if missing := left_out - {field.name.lower() for field in found}:
        raise replace(around, fields=found).unknown(missing.pop())
    return [field for field in found if field.name.lower() not in left_out]


def _value(output: exp.Expr | Field, scope: Scope) -> Value:
    if not isinstance(output, Field):
        return translate(output, scope)
    if scope.groups is not None and output.value not in scope.groups:
        raise SqlError(f"{output.name} must be in GROUP BY, or inside an aggregate such as max.")
    return output.value if scope.groups is None else scope.groups[output.value]


def _aggregates(node: exp.Expr) -> bool:
    """Whether an expression holds an aggregate of this query: not a window's, nor a subquery's."""
    for call in node.walk(prune=lambda part: isinstance(part, exp.Query)):
        if is_aggregate(call) or (isinstance(call, exp.Any) and not isinstance(call.parent, exp.Like | exp.ILike)):
            while isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup):
                call = call.parent
            if not (isinstance(call.parent, exp.Window) and call.arg_key == "this"):
                return True
    return False


def _numbered(node: exp.Expr, count: int) -> int | None:
    """The 2 of GROUP BY 2 or ORDER BY 2, counted from 0."""
    if not (isinstance(node, exp.Literal) and node.is_int):
        return None
    if not 1 <= int(node.name) <= count:
        raise SqlError(f"There is no column number {node.name}: the SELECT has {count}.")
    return int(node.name) - 1


def _has_totals(group: exp.Expr | None) -> bool:
    return bool(group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets))


def _grouped(node: exp.Select, outputs: list[Output], scope: Scope) -> tuple[Scope, Sql]:
    group = node.args.get("group") or exp.Group()
    understood(group, "expressions", "all", "rollup", "cube")
    scope.context.reorders_rows = True
    groups: dict[Value, Value] = {}
    totals = _has_totals(group)
    named = {name.lower(): output for name, output in outputs}

    def key(item: exp.Expr | Field) -> Sql:
        if isinstance(item, exp.Rollup | exp.Cube | exp.GroupingSets):
            word = "GROUPING SETS" if isinstance(item, exp.GroupingSets) else item.key.upper()
            return clause(f"{word} ({{}})", listed(clause("({})", key(part)) for part in item.expressions))
        if isinstance(item, exp.Tuple):
            return listed(map(key, item.expressions))
        if isinstance(item, exp.Expr) and (at := _numbered(item, len(outputs))) is not None:
            item = outputs[at][1]
        elif isinstance(item, exp.Column) and not item.table and scope.find(item.name) is None:
            item = named.get(item.name.lower(), item)
        value = _value(item, scope)
        groups[value] = replace(value, typed=None, reading=None) if totals else of_group(value, scope.order)
        return listed(plain_cast(part, part.type) if isinstance(part, Literal) else part for part in value.key)

    items: list[exp.Expr | Field] = [item for item in group.expressions if item != exp.Tuple()]
    for word, kind in (("rollup", exp.Rollup), ("cube", exp.Cube)):
        if group.args.get(word):
            items = [kind(expressions=[item.copy() for item in group.expressions])]
    if group.args.get("all"):
        items = [output for _, output in outputs if isinstance(output, Field) or not _aggregates(output)]
    grouping = clause("GROUP BY {}", listed(map(key, items))) if items else Sql("GROUP BY ()")
    return replace(scope, groups=groups, order=first_rows(scope.order), ungrouped=scope), grouping


def _grouped_first(rows: Rows, scope: Scope, clauses: list[Sql]) -> tuple[Rows, Scope]:
    """Spark lets no subquery among grouped results refer to their keys, so the grouping moves one level down."""
    alias, parts = scope.context.alias(), dict[Sql, Sql]()

    def lifted(part: Sql) -> Sql:
        return parts.setdefault(part, Sql(f"{alias}.g{len(parts)}", type=part.type))

    def item() -> Sql:
        columns = listed(clause(f"{{}} AS g{n}", part) for n, part in enumerate(parts))
        return clause(f"(SELECT {{}} FROM {{}} {{}}) AS {alias}", columns, rows.item(), listed(clauses, " "))

    groups = {key: value.through(lifted) for key, value in (scope.groups or {}).items()}
    order = [replace(key, sql=lifted(key.sql)) for key in scope.order]
    return replace(rows, item=item), replace(scope, groups=groups, order=order, lifted=lifted)


def sort_key(ordered: exp.Expr, value: Value) -> SortKey:
    return SortKey(sortable(value.sql), bool(ordered.args.get("desc")), bool(ordered.args.get("nulls_first")))


def _sort_keys(node: exp.Expr, values: list[Value], scope: Scope) -> list[SortKey]:
    def keys(ordered: exp.Expr) -> Iterator[SortKey]:
        if (at := _numbered(ordered.this, len(values))) is not None:
            yield sort_key(ordered, values[at])
        elif ordered.this.name.upper() == "ALL" and "all" not in map(str.lower, scope.names()):
            yield from (sort_key(ordered, value) for value in values)
        else:
            yield sort_key(ordered, translate(ordered.this, scope))

    if not (order := node.args.get("order")):
        return []
    scope.context.reorders_rows = True
    return [key for ordered in order.expressions for key in keys(ordered) if not isinstance(key.sql, Literal)]


def _sorted_outside(relation: Relation, node: exp.Expr, around: Scope) -> Relation:
    """ORDER BY after DISTINCT or UNION, where only the results can be named."""
    if not node.args.get("order"):
        return relation
    rows = relation.opened(around.context)
    if isinstance(node, exp.Select):  # ORDER BY may repeat a result's expression in place of its name
        node, results = node.copy(), [item.unalias() for item in node.expressions]
        for ordered in node.args["order"].expressions:
            if ordered.this in results and len(results) == len(rows.values):
                ordered.set("this", exp.Literal.number(results.index(ordered.this) + 1))
    fields = [Field.of(*pair) for pair in zip(relation.names, rows.values, strict=True)]
    keys = _sort_keys(node, rows.values, replace(around, fields=fields))
    return Relation(relation.names, rows.values, keys + rows.order, clause("FROM {}", rows.item))


def _limited(relation: Relation, node: exp.Expr, around: Scope) -> Relation:
    cuts = []
    for word in ("limit", "offset"):
        if (found := node.args.get(word)) and found.expression != exp.var("ALL"):
            understood(found, "expression")
            count = translate(found.expression, around).constant
            if not isinstance(count, int) or count < 0:
                raise SqlError(f"{word.upper()} takes a whole number.")
            cuts.append(clause(f"{word.upper()} {{}}", count))
    if not cuts:
        return relation
    order = order_by(relation.order if around.context.reorders_rows or around.context.cluster else ())
    return replace(relation, body=listed([relation.body, order, *cuts], " "))

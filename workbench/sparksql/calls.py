"""Function calls, aggregates and windows."""

import re
from dataclasses import replace

from sqlglot import exp

from workbench.core.errors import SqlError, suggestion
from workbench.core.types import BIGINT
from workbench.sparksql import left_to_spark
from workbench.sparksql.compare import condition
from workbench.sparksql.dispatch import translate, translates
from workbench.sparksql.functions import (  # noqa: F401
    aggregates,
    arrays,
    dates,
    encodings,
    flags,
    formats,
    json,
    logic,
    matching,
    numbers,
    text,
    zones,
)
from workbench.sparksql.functions.registry import (
    AGGREGATES,
    FUNCTIONS,
    RANKINGS,
    SPARKS_AGGREGATES,
    Aggregation,
    Call,
    Window,
    names_aggregate,
)
from workbench.sparksql.parse import understood
from workbench.sparksql.queries import sort_key
from workbench.sparksql.scope import Scope
from workbench.sparksql.tree import (
    Literal,
    Sql,
    clause,
    first_of,
    is_null,
    plain_cast,
    when,
)
from workbench.sparksql.values import Value, junk_of

# Spark's functions that DuckDB cannot answer faithfully, with what to use in their place.
_ELSEWHERE = {
    "hash": "crc32, md5 or sha2(x, 256)", "xxhash64": "crc32, md5 or sha2(x, 256)", "from_json": "get_json_object",
    "to_json": "concat_ws", "from_csv": "split", "sentences": "split", "conv": "hex or bin", "xpath": "regexp_extract",
    "parse_json": "get_json_object", "approx_count_distinct": "count(DISTINCT x)", "collate": "lower on both sides",
}  # fmt: skip
# Those that neither engine takes. Some run any code, and some would give a row another verdict at each look.
_NOWHERE = {
    "json_tuple": "get_json_object",
    "stack": "UNPIVOT", "inline": "explode", "explode": "it as a column of SELECT", "window": "date_trunc",
    **dict.fromkeys("rand randn random randstr uniform shuffle".split(), "a hash of the key, such as crc32"),
    **dict.fromkeys("uuid monotonically_increasing_id spark_partition_id".split(), "row_number"),
    **dict.fromkeys("reflect try_reflect java_method input_file_name current_time".split(), ""),
    **dict.fromkeys("current_user session_user user".split(), ""),
}  # fmt: skip
_ONLY_HERE = re.compile(r"DuckDB|Spark engine|is not supported|takes .* arguments?, not")
_KEYWORD_CALLS: dict[type, tuple[str, ...]] = {
    exp.Substring: ("substring", "this", "start", "length"),
    exp.StrPosition: ("locate", "substr", "this", "position"),
    exp.Overlay: ("overlay", "this", "expression", "from_", "for_"),
    exp.RegexpLike: ("rlike", "this", "expression"),
    exp.DPipe: ("concat", "this", "expression"),
    exp.CurrentDate: ("current_date",),
    exp.CurrentTimestamp: ("current_timestamp",),
}


@translates(*_KEYWORD_CALLS)
def _keyword_call(node: exp.Expr, scope: Scope) -> Value:
    name, *keys = _KEYWORD_CALLS[type(node)]
    return _function(Call(name, [node.args[key] for key in keys if node.args.get(key)], scope))


@translates(exp.Tuple)
def _tuple(node: exp.Tuple, scope: Scope) -> Value:
    return FUNCTIONS["struct"](Call("struct", node.expressions, scope))


@translates(exp.Trim)
def _trim(node: exp.Trim, scope: Scope) -> Value:
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args.get("position") or "", "trim")
    return FUNCTIONS[name](Call(name, [part for part in (node.expression, node.this) if part], scope))


@translates(exp.Extract)
def _extract(node: exp.Extract, scope: Scope) -> Value:
    return FUNCTIONS["date_part"](Call("extract", [exp.Literal.string(node.name), node.expression], scope))


@translates(exp.Anonymous, exp.Any, exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup, exp.Window)
def _call(node: exp.Expr, scope: Scope) -> Value:
    wrappers: dict[type[exp.Expr], exp.Expr] = {}
    while isinstance(node, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup | exp.Window):
        wrappers[type(node)], node = node, node.this
    if isinstance(node, exp.Any) and isinstance(node.this, exp.Paren):
        name, nodes = "any", [node.this.this]
    elif isinstance(node, exp.Anonymous):
        name, nodes = node.name.lower(), node.expressions
    else:
        raise SqlError("OVER and FILTER follow an aggregate, and ANY (subquery) is not Spark SQL: use IN or EXISTS.")
    if names_aggregate(name) or name in RANKINGS:
        return _aggregate(name, nodes, wrappers, scope)
    if wrappers and name in FUNCTIONS:
        raise SqlError(f"{name} works on one row, so it takes no OVER or FILTER.")
    if wrappers:
        raise _unknown(name)
    return _function(Call(name, nodes, scope))


def _function(call: Call) -> Value:
    try:
        if call.name not in FUNCTIONS:
            raise _unknown(call.name)
        return FUNCTIONS[call.name](call)
    except SqlError as error:
        if not (call.scope.context.cluster and _ONLY_HERE.search(str(error))):
            raise
    if not left_to_spark.is_sparks(call.name):
        hint = suggestion(call.name, function_names())
        raise SqlError(f"There is no function {call.name} that a rule may use.{hint}")
    return left_to_spark.function(call)


def _aggregated(call: Aggregation) -> Value:
    try:
        if call.name in SPARKS_AGGREGATES:
            raise _unknown(call.name)
        return (AGGREGATES.get(call.name) or RANKINGS[call.name])(call)
    except SqlError as error:
        if not (call.scope.context.cluster and call.name not in RANKINGS and _ONLY_HERE.search(str(error))):
            raise
    return aggregates.of_readable(call, left_to_spark.aggregate(call))


def function_names() -> list[str]:
    return sorted([*FUNCTIONS, *AGGREGATES, *RANKINGS])


def _unknown(name: str) -> SqlError:
    if name in _NOWHERE:
        return SqlError(f"{name} cannot be used here." + f" Use {_NOWHERE[name]}." * bool(_NOWHERE[name]))
    if name in _ELSEWHERE:
        return SqlError(
            f"{name} cannot run on DuckDB as it does in Spark. Use {_ELSEWHERE[name]}, or the Spark engine."
        )
    hint = suggestion(name, function_names())
    return SqlError(f"There is no function {name} on DuckDB.{hint} Spark's rarer functions need the Spark engine.")


def _aggregate(name: str, nodes: list[exp.Expr], wrappers: dict[type[exp.Expr], exp.Expr], scope: Scope) -> Value:
    over = wrappers.get(exp.Window) or (exp.Window() if scope.over_table and names_aggregate(name) else None)
    if over is None and name in RANKINGS:
        raise SqlError(f"{name} needs a window, as in {name}(…) OVER (ORDER BY id).")
    if over is not None and not scope.windows_allowed:
        raise SqlError("A window cannot stand in WHERE or in another window. Put it in a subquery.")
    inner = replace(scope, windows_allowed=False) if over is not None else scope.ungrouped
    if inner is None:
        raise SqlError(f"The aggregate {name} cannot stand here. Put it in a subquery, or add OVER ().")
    unique = len(nodes) == 1 and isinstance(nodes[0], exp.Distinct)
    nodes = nodes[0].expressions if unique else nodes
    if nodes and isinstance(nodes[-1], exp.IgnoreNulls):
        nodes, wrappers = [*nodes[:-1], nodes[-1].this], wrappers | {exp.IgnoreNulls: nodes[-1]}
    only = condition(translate(wrappers[exp.Filter].expression.this, inner)) if exp.Filter in wrappers else None
    window, sorted_by = _window(over, inner) if over is not None else (None, [])
    within = wrappers[exp.WithinGroup].expression.expressions if exp.WithinGroup in wrappers else []
    call = Aggregation(
        name, nodes, inner, unique, exp.IgnoreNulls in wrappers, only.sql if only else None, window, within
    )
    result = _aggregated(call)
    if window is None:
        return result.through(scope.lifted) if scope.lifted else result
    # Other rows are judged without an unreadable cell, but its own row is not let through.
    own = junk_of([*sorted_by, *call.used, *([only] if only else [])])
    if own is not None:
        result = Value(when(is_null(own), result.sql), first_of([own, result.junk]))
    counts_key = name == "count" and window.keys and not (window.order or unique or only) and call.counts_rows
    scope.windows_read.append((result.sql, window.keys if counts_key else None))
    scope.reads.append(result)
    scope.context.reorders_rows = True
    return result


def _window(node: exp.Expr, scope: Scope) -> tuple[Window, list[Value]]:
    understood(node, "this", "partition_by", "order", "spec", "alias", "over")
    args = node.args
    if name := node.alias.lower():
        if name not in scope.windows:
            raise SqlError(f"There is no window named {name}.")
        args = scope.windows[name].args | {key: value for key, value in args.items() if value}
    keys = [part for item in args.get("partition_by") or () for part in translate(item, scope).key]
    ordered = args["order"].expressions if args.get("order") else []
    values = [translate(item.this, scope) for item in ordered]
    order = [sort_key(*pair) for pair in zip(ordered, values, strict=True)]
    frame, by_rows = Sql(""), False
    if spec := args.get("spec"):
        understood(spec, "kind", "start", "start_side", "end", "end_side")
        by_rows = spec.text("kind").upper() == "ROWS"
        if not by_rows and len(order) == 1 and order[0].sql.type.is_integer:  # room for the frame's ends
            order = [replace(order[0], sql=plain_cast(order[0].sql, BIGINT))]
        bounds = (_bound(spec, end, scope) for end in ("start", "end"))
        frame = clause(f"{'ROWS' if by_rows else 'RANGE'} BETWEEN {{}} AND {{}}", *bounds)
    return Window([key for key in keys if not isinstance(key, Literal)], order, frame, by_rows), values


def _bound(spec: exp.Expr, end: str, scope: Scope) -> Sql:
    size, side = (
        spec.args.get(end) or "CURRENT ROW",
        "FOLLOWING" if spec.text(f"{end}_side").upper() == "FOLLOWING" else "PRECEDING",
    )
    if isinstance(size, str):
        return Sql(f"UNBOUNDED {side}" if size.upper() == "UNBOUNDED" else "CURRENT ROW")
    return clause(f"{{}} {side}", translate(size, scope).sql)

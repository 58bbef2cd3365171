"""Functions of arrays, maps and structs."""

from dataclasses import replace

from sqlglot import exp

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.table import distinct_names
from workbench.core.types import BIGINT, BOOLEAN, INT, STRING, Type, array_of
from workbench.sparksql.casts import cast, common_type, widen
from workbench.sparksql.compare import alike, condition, sortable
from workbench.sparksql.dispatch import translate
from workbench.sparksql.functions.registry import Call, define, function, special, unless_null
from workbench.sparksql.operators import item
from workbench.sparksql.tree import Sql, clause, expr, holds, identifier, joined, listed, literal, plain_cast, when
from workbench.sparksql.values import Value, derived

_IS_IN = "list_position({}, {}) IS NOT NULL"  # unlike list_contains, it also finds NULL

define("array_size", "array -> int", "len({})")
define("array_compact", "array -> same", "list_filter({}, lambda item: item IS NOT NULL)")
define(
    "array_distinct",
    "array -> same",
    "list_transform([{}], lambda whole: list_filter(whole, lambda item, place: list_position(whole, item) = place))[1]",
)
define(
    "slice",
    "array int int -> same",
    "CASE WHEN {1} = 0 OR {2} < 0 THEN error('slice needs a start other than 0 and a length of 0 or more.') "
    "WHEN {1} > 0 THEN list_slice({0}, {1}, {1} + {2} - 1) WHEN len({0}) + {1} < 0 THEN [] "
    "ELSE list_slice({0}, len({0}) + {1} + 1, len({0}) + {1} + {2}) END",
)


@special("array")
def _array(call: Call) -> Value:
    values = alike(call.values(0))
    kind = array_of(values[0].type if values else types.NULL)
    return derived(expr(kind, "[{}]", listed(value.sql for value in values)), *values)


@special("map")
def _map(call: Call) -> Value:
    given = call.values(2)
    if len(given) % 2:
        raise SqlError("map takes pairs of a key and a value.")
    sides = alike(given[::2]), alike(given[1::2])
    kind = Type("map", items=(sides[0][0].type, sides[1][0].type))
    return derived(
        expr(kind, "map([{}], [{}])", *(listed(v.sql for v in side) for side in sides)), *sides[0], *sides[1]
    )


@special("struct named_struct")
def _struct(call: Call) -> Value:
    call.expect(1, None)
    nodes = call.nodes
    if call.name == "struct":
        names = [
            node.output_name if isinstance(node, exp.Alias | exp.Column) else f"col{n + 1}"
            for n, node in enumerate(nodes)
        ]
    else:
        names, nodes = [call.argument(node, "text!") for node in nodes[::2]], nodes[1::2]
    values = [translate(node.unalias(), call.scope) for node in nodes]
    if len(names) != len(values):
        raise SqlError("named_struct takes pairs of a name and a value.")
    names = distinct_names(names)  # DuckDB allows no name twice
    members = (clause("{} := {}", identifier(name), value.sql) for name, value in zip(names, values, strict=True))
    kind = Type("struct", items=tuple(value.type for value in values), fields=tuple(names))
    pairs = (clause("{}, {}", name, value.sql) for name, value in zip(names, values, strict=True))
    return derived(expr(kind, "struct_pack({})", listed(members)).on_spark("named_struct({})", listed(pairs)), *values)


@function("size cardinality", "any")
def _size(whole: Sql) -> Sql:
    if whole.type == types.NULL:
        return literal(-1)
    if whole.type.name not in ("array", "map"):
        raise SqlError("size counts the items of an array or a map. For text, use length.")
    return plain_cast(
        expr(INT, f"coalesce({'len' if whole.type.name == 'array' else 'cardinality'}({{}}), -1)", whole), INT
    )


@special("map_keys map_values")
def _map_side(call: Call) -> Value:
    (whole,) = call.arguments("map")
    return call.result(expr(array_of(whole.type.items[call.name == "map_values"]), f"{call.name}({{}})", whole))


@special("get")
def _get(call: Call) -> Value:
    return item(*call.values(2, 2))


@special("element_at try_element_at")
def _element_at(call: Call) -> Value:
    whole, key = call.values(2, 2)
    if whole.type.name == "map":
        return item(whole, key)
    array, position = call.arguments("array int")
    template = "CASE WHEN {1} = 0 THEN error('element_at counts from 1, not from 0.') ELSE list_extract({0}, {1}) END"
    return call.result(expr(array.type.items[0], template, array, position))


def _sorted(array: Sql, order: str) -> Sql:
    element = Sql("item", type=array.type.items[0])
    if not element.type.items:
        return expr(array.type, f"list_sort({{}}, {order})", array)
    template = f"list_select({{0}}, list_grade_up(list_transform({{0}}, lambda item: {{1}}), {order}))"
    return expr(array.type, template, array, sortable(element))


@special("array_min array_max")
def _extreme(call: Call) -> Value:
    (array,) = call.arguments("array")
    order = "'ASC'" if call.name == "array_min" else "'DESC'"
    return call.result(expr(array.type.items[0], "{}[1]", _sorted(array, f"{order}, 'NULLS LAST'")))


@function("array_sort", "array")
def _sort_blanks_last(array: Sql) -> Sql:
    return _sorted(array, "'ASC', 'NULLS LAST'")


@function("sort_array", "array bool!?")
def _sort(array: Sql, ascending: bool = True) -> Sql:
    return _sorted(array, "'ASC', 'NULLS FIRST'" if ascending else "'DESC', 'NULLS LAST'")


@function("array_repeat", "any int")
def _repeat(element: Sql, count: Sql) -> Sql:
    return expr(array_of(element.type), "list_transform(range({}), lambda turn: {})", count, element)


@function("map_from_arrays", "array array")
def _map_from_arrays(keys: Sql, items: Sql) -> Sql:
    return expr(Type("map", items=(keys.type.items[0], items.type.items[0])), "map({}, {})", keys, items)


@special("map_contains_key")
def _has_key(call: Call) -> Value:
    call.expect(2, 2)
    whole = call.argument(call.nodes[0], "map")
    key = call.argument(call.nodes[1], "string" if whole.type.items[0] == STRING else "any")
    kind = common_type([whole.type.items[0], key.type])
    keys = widen(expr(array_of(whole.type.items[0]), "map_keys({})", whole), array_of(kind))
    return call.result(holds("list_contains({}, {})", keys, widen(key, kind)))


@function("array_join", "array string string?")
def _join(array: Sql, between: Sql, for_blanks: Sql | None = None) -> Sql:
    texts = cast(array, array_of(STRING))
    if for_blanks is not None:
        texts = expr(texts.type, "list_transform({}, lambda item: coalesce(item, {}))", texts, for_blanks)
    return unless_null(expr(STRING, "coalesce({}, '')", joined(texts, between)), array, between, for_blanks or between)


@function("flatten", "array")
def _flatten(array: Sql) -> Sql:
    if array.type.items[0].name != "array":
        raise SqlError("flatten needs an array of arrays.")
    return when(holds("list_count({0}) = len({0})", array), expr(array.type.items[0], "flatten({})", array))


@function("sequence", "any any any?")
def _sequence(first: Sql, last: Sql, step: Sql | None = None) -> Sql:
    kind = common_type([first.type, last.type])
    if not (kind.is_integer or kind.is_temporal):
        raise SqlError("sequence runs between whole numbers, dates or timestamps.")
    if step is not None and not (step.type.is_integer if kind.is_integer else step.type.is_interval):
        raise SqlError("The step of a sequence is a whole number, or for dates an interval such as INTERVAL 1 DAY.")
    step = step or expr(kind, "if({} > {}, -1, 1) * " + ("1" if kind.is_integer else "INTERVAL 1 DAY"), first, last)
    if step.type.name == "months":  # each is counted from the first, so that 31 January leads to 31 March
        count = expr(BIGINT, "(datediff('month', {0}, {1})) // (year({2}) * 12 + month({2}))", first, last, step)
        series = expr(
            kind,
            "list_filter(list_transform(generate_series(0, {3}), lambda n: {0} + n * {2}), "
            "lambda item: item BETWEEN least({0}, {1}) AND greatest({0}, {1}))",
            first,
            last,
            step,
            count,
        )
    else:
        series = expr(kind, "generate_series({}, {}, {})", first, last, step)
    return plain_cast(series, array_of(BIGINT if kind.is_integer else kind))


def _with_element(call: Call) -> tuple[Sql, Sql]:
    call.expect(2, 2)
    array = call.argument(call.nodes[0], "array")
    element = call.argument(call.nodes[1], "string" if array.type.items[0] == STRING else "any")
    kind = common_type([array.type.items[0], element.type])
    return widen(array, array_of(kind)), widen(element, kind)


@special("array_contains")
def _contains(call: Call) -> Value:
    template = (
        "CASE WHEN list_contains({0}, {1}) THEN TRUE WHEN list_count({0}) = len({0}) AND {1} IS NOT NULL THEN FALSE END"
    )
    return call.result(holds(template, *_with_element(call)))


@special("array_position")
def _position(call: Call) -> Value:
    parts = _with_element(call)
    return call.result(
        unless_null(plain_cast(expr(BIGINT, "coalesce(list_position({}, {}), 0)", *parts), BIGINT), *parts)
    )


@special("array_remove array_append array_prepend")
def _changed(call: Call) -> Value:
    array, element = _with_element(call)
    if call.name == "array_remove":
        kept = expr(array.type, "list_filter({}, lambda item: item IS DISTINCT FROM {})", array, element)
        return call.result(unless_null(kept, element))
    template = "list_append({0}, {1})" if call.name == "array_append" else "list_prepend({1}, {0})"
    return call.result(unless_null(expr(array.type, template, array, element), array))


@special("array_union array_intersect array_except arrays_overlap")
def _sets(call: Call) -> Value:
    given = call.arguments("array array")
    kind = common_type(array.type for array in given)
    a, b = (widen(array, kind) for array in given)
    if call.name == "arrays_overlap":
        unknown = "len({0}) > 0 AND len({1}) > 0 AND list_count({0}) + list_count({1}) < len({0}) + len({1})"
        found = holds(f"CASE WHEN list_has_any({{0}}, {{1}}) THEN TRUE WHEN NOT ({unknown}) THEN FALSE END", a, b)
        return call.result(unless_null(found, a, b))
    whole = expr(kind, "list_concat({}, {})", a, b) if call.name == "array_union" else a
    inside = holds(_IS_IN, b, Sql("item"))
    wanted = {"array_union": literal(True), "array_intersect": inside, "array_except": holds("NOT {}", inside)}
    kept = "list_filter({0}, lambda item, place: list_position({0}, item) = place AND {1})"
    return call.result(unless_null(expr(kind, kept, whole, wanted[call.name]), a, b))


@special("transform filter exists forall")
def _each(call: Call) -> Value:
    call.expect(2, 2)
    array = call.argument(call.nodes[0], "array")
    names, body = call.lambda_at(1, array.type.items[0], INT)
    element, place = names.split(", ")
    sql = (body if call.name == "transform" else condition(body)).sql
    sql = sql.substitute(Sql(place, type=INT), Sql(f"CAST({place} - 1 AS INT)", type=INT))
    if call.name == "filter":
        return call.result(expr(array.type, f"list_filter({{}}, lambda {element}, {place}: {{}})", array, sql))
    results = expr(array_of(sql.type), f"list_transform({{}}, lambda {element}, {place}: {{}})", array, sql)
    if call.name == "transform":
        return call.result(results)
    template = "CASE WHEN list_contains({0}, {1}) THEN {1} WHEN list_count({0}) = len({0}) THEN NOT {1} END"
    return call.result(expr(BOOLEAN, template, results, literal(call.name == "exists")))


@special("aggregate reduce")
def _fold(call: Call) -> Value:
    call.expect(3, 4)
    array, start = call.argument(call.nodes[0], "array"), call.argument(call.nodes[1], "any")
    names, body = call.lambda_at(2, start.type, array.type.items[0])
    if body.type != start.type and not (body.type.is_integer and start.type.is_integer):
        raise SqlError(f"The start is {start.type} but each step gives {body.type}. Cast one to the other.")
    first = plain_cast(start, BIGINT) if start.type.is_integer else start
    if start.type.is_integer:  # Spark wants the start and each step to have one type
        step = call.given[id(call.nodes[2])]
        call.given |= {
            id(call.nodes[1]): first,
            id(call.nodes[2]): replace(step, parts=(plain_cast(body.sql, BIGINT),)),
        }
    total = expr(start.type, f"list_reduce({{}}, lambda {names}: {{}}, {{}})", array, body.sql, first)
    if len(call.nodes) == 4:
        name, finish = call.lambda_at(3, start.type)
        total = unless_null(
            expr(finish.type, f"list_transform([{{}}], lambda {name}: {{}})[1]", total, finish.sql), array
        )
    return call.result(total)


@special("zip_with")
def _zip_with(call: Call) -> Value:
    call.expect(3, 3)
    arrays = [call.argument(node, "array") for node in call.nodes[:2]]
    names, body = call.lambda_at(2, *(array.type.items[0] for array in arrays))
    first, second = names.split(", ")
    each = f"list_transform([pair[1]], lambda {first}: list_transform([pair[2]], lambda {second}: {{}})[1])[1]"
    zipped = expr(array_of(body.type), f"list_transform(list_zip({{}}, {{}}), lambda pair: {each})", *arrays, body.sql)
    return call.result(unless_null(zipped, *arrays))

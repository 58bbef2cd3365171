"""Aggregates, which also work over windows, and the functions that need a window."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, BOOLEAN, DOUBLE, DURATION, INT, MONTHS, NULL, STRING, array_of, decimal
from workbench.sparksql.arithmetic import as_number, quotient
from workbench.sparksql.casts import interval_size, narrowed
from workbench.sparksql.compare import sortable
from workbench.sparksql.dispatch import translate
from workbench.sparksql.functions.registry import AGGREGATES, RANKINGS, Aggregate, Aggregation
from workbench.sparksql.queries import sort_key
from workbench.sparksql.relations import in_order, order_by
from workbench.sparksql.scope import SortKey
from workbench.sparksql.tree import (
    Literal,
    Refusal,
    Spark,
    Sql,
    all_of,
    expr,
    first_of,
    holds,
    is_null,
    listed,
    literal,
    not_null,
    plain_cast,
    plain_try_cast,
    when,
)
from workbench.sparksql.values import Value, junk_of

_STATISTICS = {
    "stddev": "stddev_samp", "std": "stddev_samp", "stddev_samp": "stddev_samp", "stddev_pop": "stddev_pop",
    "variance": "var_samp", "var_samp": "var_samp", "var_pop": "var_pop",
}  # fmt: skip


def aggregate(names: str, signature: str) -> Callable[[Callable[..., Sql]], Callable[..., Sql]]:
    """Declares an aggregate of values."""

    def register(build: Callable[..., Sql]) -> Callable[..., Sql]:
        def apply(call: Aggregation) -> Value:
            return of_readable(call, _with_sparks(call, build(call, *(given := call.arguments(signature))), given))

        AGGREGATES.update(dict.fromkeys(names.split(), apply))
        return build

    return register


def of_readable(call: Aggregation, result: Sql) -> Value:
    """An aggregate leaves unreadable cells out, and is unreadable if nothing else is left."""
    if (junk := junk_of(call.used)) is None:
        return Value(result)
    skipped = replace(call, distinct=False).of(STRING, "min", junk)
    call.scope.context.skipped.append(skipped)
    return Value(result, when(is_null(result), skipped))


def _with_sparks(call: Aggregation, found: Sql, given: list[Sql]) -> Sql:
    """Spark's own aggregate of that name, unless it would wrap around or depend on the order of the rows."""
    within = _text_order(call, given[0]) if call.name in ("listagg", "string_agg") else _within(call)
    if call.name == "sum" and given[0].type.is_integer:
        return narrowed(found, call.by_spark(found, "sum", [plain_cast(given[0], decimal(19, 0))]), BIGINT)
    if call.name in ("collect_list", "array_agg") and not call.distinct:
        placed = when(
            not_null(given[0]), Spark("named_struct('at', {}, 'cell', {})", (in_order(call.row_order), given[0]))
        )
        return found.on_spark("sort_array({}).cell", call.by_spark(found, "collect_list", [placed]))
    if call.name in ("collect_list", "array_agg", "collect_set"):
        return found.on_spark("sort_array({})", replace(call, distinct=False).by_spark(found, "collect_set", given))
    if call.name == "count_if":
        return found
    return call.by_spark(found, call.name, [call.given[id(node)] for node in call.nodes], within)


def _of_cells(names: str, table: dict[str, Aggregate] = AGGREGATES) -> Callable[[Aggregate], None]:
    """Declares one that counts or picks whole cells, unreadable ones too."""
    return lambda build: table.update(dict.fromkeys(names.split(), build))


@_of_cells("count")
def _count(call: Aggregation) -> Value:
    if call.counts_rows and not call.distinct:
        return Value(call.of(BIGINT, "count"))
    values = call.values(1)
    keys = [part for value in values for part in value.key] if call.distinct else [literal(1)]
    if keys == [values[0].sql]:
        return Value(call.of(BIGINT, "count", keys[0]))
    counted = keys[0] if len(keys) == 1 else expr(BIGINT, "row({})", listed(keys))
    return Value(call.of(BIGINT, "count", when(all_of(holds("NOT {}", value.blank) for value in values), counted)))


@aggregate("count_if", "boolean")
def _count_if(call: Aggregation, test: Sql) -> Sql:
    return call.of(BIGINT, "count", when(test, literal(1)))


@aggregate("sum try_sum", "any")
def _sum(call: Aggregation, number: Sql) -> Sql:
    if number.type.is_interval:
        return _of_intervals(call, "sum", number).as_type(number.type)
    number = as_number(number)
    kind = number.type
    total = BIGINT if kind.is_integer else DOUBLE if kind.is_floating else decimal(kind.precision + 10, kind.scale)
    return (plain_try_cast if call.name == "try_sum" else plain_cast)(call.of(total, "sum", number), total)


@aggregate("avg mean try_avg", "any")
def _mean(call: Aggregation, number: Sql) -> Sql:
    if number.type.is_interval:
        return _of_intervals(call, "avg", number)
    number = as_number(number)
    kind = number.type
    if not kind.is_decimal:
        return call.of(DOUBLE, "avg", number)
    total, count = call.of(decimal(38, kind.scale), "sum", number), call.of(BIGINT, "count", number)
    return quotient(total, count, decimal(kind.precision + 4, kind.scale + 4))


def _of_intervals(call: Aggregation, function: str, interval: Sql) -> Sql:
    size = interval_size(interval)
    total = call.of(decimal(38, 0), "sum", size)
    if function == "avg":
        total = quotient(total, call.of(BIGINT, "count", size), decimal(38, 0))
    if interval.type.name == "months":
        return expr(MONTHS, "to_months({})", plain_cast(total, INT))
    return expr(DURATION, "to_microseconds({})", plain_cast(total, BIGINT))


@aggregate("min max", "any")
def _extreme(call: Aggregation, value: Sql) -> Sql:
    if value.type.items:
        return call.of(value.type, f"arg_{call.name}", value, sortable(value))
    return call.of(value.type, call.name, value)


@aggregate("bit_and bit_or bit_xor", "bigint")
def _bits(call: Aggregation, number: Sql) -> Sql:
    return call.of(number.type, call.name, number)


@aggregate("skewness kurtosis", "double")
def _shape(call: Aggregation, number: Sql) -> Sql:
    """Of the population, where DuckDB's are of a sample."""
    spread = _spread(replace(call, name="var_pop"), number)
    finite = when(holds("isfinite({})", number), number)
    if call.name == "kurtosis":
        found = call.of(DOUBLE, "kurtosis_pop", finite)
    else:
        count, sample = call.of(BIGINT, "count", number), call.of(DOUBLE, "skewness", finite)
        found = expr(DOUBLE, "if({0} = 2, 0, {1} * ({0} - 2) / sqrt({0} * ({0} - 1.0)))", count, sample)
    return expr(DOUBLE, "CASE WHEN isnan({0}) THEN {0} WHEN {0} > 0 THEN {1} END", spread, found)


@aggregate(" ".join(_STATISTICS), "double")
def _spread(call: Aggregation, number: Sql) -> Sql:
    # DuckDB stops at an infinity or a NaN, where Spark answers NaN.
    finite = when(holds("isfinite({})", number), number)
    odd = call.of(BOOLEAN, "bool_or", holds("NOT isfinite({})", number))
    return when(odd, literal(float("nan")), call.of(DOUBLE, _STATISTICS[call.name], finite))


@aggregate("corr covar_pop covar_samp regr_slope regr_intercept", "double double")
def _paired(call: Aggregation, a: Sql, b: Sql) -> Sql:
    finite = holds("isfinite({} + {})", a, b)
    found = expr(DOUBLE, "nullif({}, 'NaN')", call.of(DOUBLE, call.name, when(finite, a), b))
    return when(call.of(BOOLEAN, "bool_or", holds("NOT {}", finite)), literal(float("nan")), found)


@aggregate("bool_and every bool_or any some", "boolean")
def _logical(call: Aggregation, test: Sql) -> Sql:
    return call.of(BOOLEAN, "bool_and" if call.name in ("bool_and", "every") else "bool_or", test)


def _share(share: Sql) -> Sql:
    value = getattr(share, "value", None)
    if not isinstance(value, int | float | Decimal) or not 0 <= value <= 1:
        raise SqlError("A percentile is one number from 0 to 1, written out.")
    return literal(float(value))


def _percentiles(call: Aggregation, function: str, value: Sql, shares: Sql) -> Sql:
    if shares.type.name != "array":
        return call.of(value.type, function, value, _share(shares))
    written = call.nodes[1].expressions if call.nodes[1].name.lower() == "array" else [call.nodes[1]]
    each = listed(_share(translate(share, call.scope).sql) for share in written)
    call.given[id(call.nodes[1])] = shares = expr(array_of(DOUBLE), "[{}]", each)
    return call.of(array_of(value.type), function, value, shares)


@aggregate("median percentile", "double any?")
def _percentile(call: Aggregation, number: Sql, shares: Sql | None = None) -> Sql:
    return _percentiles(call, "quantile_cont", number, shares or literal(0.5))


@aggregate("percentile_approx approx_percentile", "any any int!?")
def _nearest_percentile(call: Aggregation, value: Sql, shares: Sql, accuracy: int = 0) -> Sql:
    """Exact, which is within any accuracy that is asked for."""
    return _percentiles(call, "quantile_disc", value if value.type.is_temporal else as_number(value), shares)


@aggregate("percentile_cont percentile_disc", "number")
def _ordered_percentile(call: Aggregation, share: Sql) -> Sql:
    if len(call.within) != 1:
        raise SqlError(f"Write {call.name}(0.5) WITHIN GROUP (ORDER BY amount).")
    number, sign = call.argument(call.within[0].this, "double"), -1 if call.within[0].args.get("desc") else 1
    found = call.of(
        DOUBLE, call.name.replace("percentile", "quantile"), expr(DOUBLE, "{} * {}", number, sign), _share(share)
    )
    return expr(DOUBLE, "{} * {}", found, sign)


@aggregate("mode", "any? bool!?")
def _mode(call: Aggregation, value: Sql | None = None, lowest: bool = False) -> Sql:
    """Of values that are equally common, DuckDB takes the first."""
    if isinstance(value, Literal):  # DuckDB would take it for a percentile
        return call.of(value.type, "min", value)
    if value is not None:
        return call.of(value.type, "mode", value, order=[SortKey(value)] if lowest else call.row_order)
    if len(call.within) != 1:
        raise SqlError("Write mode(amount), or mode() WITHIN GROUP (ORDER BY amount).")
    value = call.argument(call.within[0].this, "any")
    return call.of(value.type, "mode", value, order=[sort_key(call.within[0], Value(value))])


@_of_cells("max_by min_by")
def _by(call: Aggregation) -> Value:
    value, key = call.values(2, 2)
    # Of rows with the same key Spark keeps the last, and every part of the cell must come from that one row.
    rank = sortable(key.sql)
    if len(order := call.scope.order) == 1 and not order[0].descending and order[0].sql.type == BIGINT:
        place = expr(BIGINT, "{} * {}", order[0].sql, 1 if call.name == "max_by" else -1)
        rank = when(holds("{} IS NOT NULL", key.sql), expr(rank.type, "row({}, {})", rank, place))
    picked = value.through(lambda part: call.of(part.type, f"arg_{call.name[:3]}_null", part, rank))
    if key.junk is None:
        return picked
    call.used.append(key)
    call.scope.context.skipped.append(skipped := call.of(STRING, "min", key.junk))
    no_key = when(holds("{} = 0", call.of(BIGINT, "count", key.sql)), skipped)
    return Value(picked.sql, first_of([picked.junk, no_key]))


@aggregate("collect_list array_agg collect_set", "any")
def _collect(call: Aggregation, value: Sql) -> Sql:
    kind = array_of(value.type)
    if call.name == "collect_set" or call.distinct:
        items = expr(kind, "list_sort({})", replace(call, distinct=True).of(kind, "list", value))
    else:
        items = call.of(kind, "list", value, order=call.row_order)
    return expr(kind, "coalesce(list_filter({}, lambda item: item IS NOT NULL), [])", items)


@aggregate("listagg string_agg", "string text!?")
def _list_text(call: Aggregation, text: Sql, between: str = "") -> Sql:
    return call.of(STRING, "string_agg", text, between, order=_text_order(call, text))


def _text_order(call: Aggregation, text: Sql) -> list[SortKey]:
    order = _within(call)
    return (order or [SortKey(text)]) if call.distinct else order + call.row_order


def _within(call: Aggregation) -> list[SortKey]:
    return [sort_key(ordered, translate(ordered.this, call.scope)) for ordered in call.within]


@_of_cells("first first_value last last_value any_value")
def _first_or_last(call: Aggregation) -> Value:
    value, *skip = call.values(1, 2)
    if call.skips_blanks or (skip and skip[0].constant):
        call = replace(call, only=all_of([holds("NOT {}", value.blank), call.only or literal(True)]))
    word = "last" if call.name.startswith("last") else "first"
    if call.window is None:
        return value.through(lambda part: call.of(part.type, word, part, order=call.row_order))
    return _picked(call, value, f"{word}_value")


def _picked(call: Aggregation, value: Value, function: str, *extra: Sql) -> Value:
    """A cell from another row of the window. It travels in a struct, so that a blank is not taken for no row."""
    assert call.window is not None
    over = call.window.over(call.scope.order if call.window.by_rows else ())
    if function in ("lag", "lead"):
        over, order = call.window.over(call.scope.order), Sql("")
    else:
        order = Sql("") if call.window.by_rows else order_by(call.row_order)

    def pick(part: Sql) -> Sql:
        if call.only is None:
            return expr(part.type, f"{function}({{}} {{}}) {{}}", listed([part, *extra]), order, over)
        boxed = when(call.only, expr(part.type, "struct_pack(cell := {})", part))
        return expr(part.type, f"({function}({{}} {{}} IGNORE NULLS) {{}}).cell", listed([boxed, *extra]), order, over)

    return value.through(lambda part: _picked_by_spark(call, pick(part), part, function, extra))


def _picked_by_spark(call: Aggregation, found: Sql, part: Sql, function: str, extra: tuple[Sql, ...]) -> Sql:
    """Spark has no order within a frame, so the row is picked from all of its partition, if the frame reaches it."""
    window, ties = call.window, call.scope.order
    assert window is not None
    boxed = when(call.only or literal(True), Spark("named_struct('cell', {})", (part,)))
    template = f"({function}({{}}) IGNORE NULLS {{}}).cell"
    if window.by_rows or function in ("lag", "lead"):
        return found.on_spark(template, listed([boxed, *extra]), window.over(ties))
    if window.frame.template or (window.order and function == "last_value"):
        return found.on_spark(
            "{}", Refusal(f"On Spark, give {call.name} a frame of ROWS, as in ROWS UNBOUNDED PRECEDING.")
        )
    whole = replace(window, frame=Sql("ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING")).over(ties)
    reached = boxed, window.over(()), extra[0] if extra else 1
    return found.on_spark(
        f"CASE WHEN count({{}}) {{}} >= {{}} THEN {template} END", *reached, listed([boxed, *extra]), whole
    )


@_of_cells("lag lead nth_value", RANKINGS)
def _neighbour(call: Aggregation) -> Value:
    value, *rest = call.values(2 if call.name == "nth_value" else 1, 3)
    distance = literal(call.argument(call.nodes[1], "int!") if rest else 1)
    if call.skips_blanks:
        call = replace(call, only=holds("NOT {}", value.blank))
    if len(rest) < 2:
        return _picked(call, value, call.name, distance)
    default = rest[1].to(value.type) if value.type != NULL else rest[1]
    found = _picked(call, value, call.name, distance)
    missing = is_null(_picked(call, Value(literal(1)), call.name, distance).sql)
    call.used.append(default)
    return Value(when(missing, default.sql, found.sql), found.junk)


@_of_cells("row_number rank dense_rank percent_rank cume_dist ntile", RANKINGS)
def _rank(call: Aggregation) -> Value:
    assert call.window is not None
    buckets = call.arguments("int!" if call.name == "ntile" else "")
    over = call.window.over(call.scope.order if call.name in ("row_number", "ntile") else ())
    kind = DOUBLE if call.name in ("percent_rank", "cume_dist") else INT
    return Value(plain_cast(expr(kind, f"{call.name}({{}}) {{}}", listed(map(literal, buckets)), over), kind))

"""The operators + - * / % and div, with Spark's result types and exact decimals."""

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, DATE, DOUBLE, MAX_DIGITS, STRING, TIMESTAMP, TIMESTAMP_TZ, Type, decimal
from workbench.sparksql.casts import NARROWED, as_decimal, cast, common_type, interval_size, narrowed, widen
from workbench.sparksql.tree import Literal, Spark, Sql, expr, null, plain_cast, plain_try_cast, type_name

_HUGE = Type("hugeint")
CALENDAR = Type("calendar interval")
"""What make_interval gives: months and time together, which have no one length."""


def as_number(value: Sql) -> Sql:
    """Text is read as a double, as in Spark."""
    if value.type in (STRING, types.NULL):
        return cast(value, DOUBLE)
    if not value.type.is_number:
        raise SqlError(f"A number is needed here, not a value of type {value.type}.")
    return value


def calculate(op: str, a: Sql, b: Sql) -> Sql:
    found = _calculated(op, a, b)
    kind = found.type
    if kind.is_integer and op in "+-*" and not (_is_small(a) and _is_small(b)):
        return narrowed(found, Spark(f"({{}} {op} {{}})", (_wide(a), _wide(b))), BIGINT)
    if kind.is_integer and op != "div":
        return found.on_spark(f"CAST({{}} AS BIGINT) {op} {{}}", a, b)
    if (a.type == DATE and b.type.is_integer) or (b.type == DATE and a.type.is_integer):
        return found
    sides = (as_number(side) if kind.is_number and side.type == STRING else side for side in (a, b))
    if kind.is_decimal or kind.is_temporal:
        return found.on_spark(f"CAST({{}} {op} {{}} AS {{}})", *sides, type_name(kind))
    return found.on_spark(f"{{}} {op} {{}}", *sides)


def _is_small(value: Sql) -> bool:
    """Whether it surely fits in 32 bits."""
    return value.type != BIGINT and not any(part.spark and part.parts for part in value.walk())


def _wide(value: Sql) -> Sql:
    """A sum within a sum is not narrowed in between."""
    if value.spark and value.spark.template == NARROWED and value.spark.parts[1] is type_name(BIGINT):
        value = value.spark.parts[0]
        if isinstance(value, Spark):
            return value
    return plain_cast(value, decimal(19, 0))


def _calculated(op: str, a: Sql, b: Sql) -> Sql:
    if op == "+" and a.type == CALENDAR:
        a, b = b, a
    if op in "+-" and a.type.is_temporal and b.type == CALENDAR:
        return plain_cast(expr(a.type, f"{{}} {op} {{}}", a, b), a.type)
    if any(side.type.is_temporal or side.type.is_interval for side in (a, b)):
        return _with_time(op, a, b)
    a = null(b.type) if a.type == types.NULL else a
    b = null(a.type) if b.type == types.NULL else b
    a, b = as_number(a), as_number(b)
    kind = common_type([a.type, b.type])
    if kind.is_decimal:
        return _with_decimals(op, a, b)
    if op == "div" and not kind.is_integer:
        raise SqlError("div needs whole numbers or decimals. Use floor(a / b).")
    if op == "/":
        kind = DOUBLE
    # Integers are worked out in 64 bits, so they widen where Spark would wrap around, and beyond that DuckDB stops.
    a, b = (plain_cast(side, BIGINT) if kind.is_integer else widen(side, kind) for side in (a, b))
    if op in "+-*":
        return expr(kind, f"{{}} {op} {{}}", a, b)
    return expr(BIGINT if op == "div" else kind, f"{{}} {'//' if op == 'div' else op} {{}}", a, _divisor(b))


def _divisor(value: Sql) -> Sql:
    return value if isinstance(value, Literal) and value.value else expr(value.type, "nullif({}, 0)", value)


def _digits(value: Sql) -> Type:
    if isinstance(value, Literal) and value.type.is_integer and value.value is not None:
        return decimal(len(str(abs(value.value))), 0)
    return as_decimal(value.type)


def _fitted(precision: int, scale: int) -> Type:
    """Beyond 38 digits Spark gives up decimal places, down to six."""
    if precision > MAX_DIGITS:
        scale = max(MAX_DIGITS - (precision - scale), min(scale, 6))
    return decimal(precision, scale)


def _with_decimals(op: str, a: Sql, b: Sql) -> Sql:
    x, y = _digits(a), _digits(b)
    scale, wholes = max(x.scale, y.scale), (x.precision - x.scale, y.precision - y.scale)
    if op == "*":
        return _product(a, b, _fitted(x.precision + y.precision + 1, x.scale + y.scale))
    if op == "/":
        places = max(6, x.scale + y.precision + 1)
        return quotient(a, b, _fitted(wholes[0] + y.scale + places, places))
    if op == "div":
        return plain_cast(expr(_HUGE, "{} // {}", _scaled(a, scale), _divisor(_scaled(b, scale))), BIGINT)
    room = decimal(max(wholes) + scale + 1, scale)
    a, b = plain_cast(a, room), plain_cast(b, room)
    if op == "%":
        return plain_cast(expr(room, "{} % {}", a, _divisor(b)), _fitted(min(wholes) + scale, scale))
    return plain_cast(expr(room, f"{{}} {op} {{}}", a, b), _fitted(max(wholes) + scale + 1, scale))


def _product(a: Sql, b: Sql, kind: Type) -> Sql:
    x, y = _digits(a), _digits(b)
    if x.precision + y.precision <= MAX_DIGITS or x.scale + y.scale <= 18:
        # DuckDB keeps a product as narrow as its factors, so one is widened first.
        wide = plain_cast(a, decimal(x.precision + y.precision, x.scale))
        return plain_cast(expr(kind, "{} * {}", wide, plain_cast(b, y)), kind)
    # With so many places, whole parts and fractions are multiplied apart so that no step needs over 38 digits.
    (a_whole, a_rest), (b_whole, b_rest) = _whole_and_rest(a), _whole_and_rest(b)
    room = decimal(MAX_DIGITS, max(a_rest.type.scale, b_rest.type.scale, kind.scale))
    terms = [plain_cast(expr(room, "{} * {}", p, q), room) for p in (a_whole, a_rest) for q in (b_whole, b_rest)]
    return plain_cast(expr(room, "{} + {} + {} + {}", *terms), kind)


def _whole_and_rest(value: Sql) -> tuple[Sql, Sql]:
    whole = plain_cast(expr(value.type, "trunc({})", value), decimal(MAX_DIGITS, 0))
    return whole, plain_cast(expr(value.type, "{} % 1", value), decimal(MAX_DIGITS, min(value.type.scale, 18)))


def _scaled(value: Sql, places: int) -> Sql:
    """The number times ten to the power of `places`, as a 128-bit integer."""
    own = value.type.scale
    if own and value.type.precision + own <= 18:
        value = plain_cast(expr(value.type, "{} * {}", plain_cast(value, decimal(18, own)), 10**own), BIGINT)
    elif own:
        value = expr(STRING, "replace(CAST({} AS VARCHAR), '.', '')", value)
    return expr(_HUGE, "{} * {}", plain_cast(value, _HUGE), Sql(f"CAST('{10 ** (places - own)}' AS HUGEINT)"))


def quotient(a: Sql, b: Sql, kind: Type) -> Sql:
    """Decimal division, rounded half up. DuckDB's own gives a double."""
    shift = kind.scale + b.type.scale
    top = _scaled(a, max(shift, a.type.scale))
    bottom = _divisor(_scaled(b, b.type.scale + max(a.type.scale - shift, 0)))
    units = expr(_HUGE, "({0} + sign({2}) * (abs({1}) // 2)) // {1}", top, bottom, a)
    unit = plain_cast(Sql(f"'1e-{kind.scale}'"), decimal(MAX_DIGITS, kind.scale))
    return plain_try_cast(expr(kind, "{} * {}", plain_cast(units, decimal(MAX_DIGITS, 0)), unit), kind)


def with_whole_days(interval: Sql) -> Sql:
    """The same length, as days and a rest. A day keeps the time of day when the clocks change."""
    if interval.type.name != "interval":
        return interval
    template = "to_days(CAST({0} // {1} AS INT)) + to_microseconds({0} % {1})"
    return expr(interval.type, template, interval_size(interval), types.DAYS.scale).on_spark("{}", interval)


def _with_time(op: str, a: Sql, b: Sql) -> Sql:
    if (op == "+" and b.type.is_temporal) or (op in "+*" and b.type.is_interval and a.type.is_number):
        a, b = b, a
    x, y = a.type, b.type
    if types.NULL in (x, y):
        return null(y if x == types.NULL else x)
    if op in "+-" and x == DATE and y.is_integer:
        return expr(DATE, f"{{}} {op} {{}}", a, plain_cast(b, types.INT))
    if op in "+-" and y.is_interval and (x.is_temporal or x == STRING):
        if x == STRING:
            return cast(_with_time(op, cast(a, TIMESTAMP), b), STRING)
        moved = expr(x, f"{{}} {op} {{}}", a, with_whole_days(b) if x == TIMESTAMP_TZ else b)
        return plain_cast(moved, TIMESTAMP if x == DATE and y.name == "interval" and y != types.DAYS else x)
    if op == "-" and all(kind.is_temporal or kind == STRING for kind in (x, y)):
        if {x, y} <= {DATE, STRING}:
            return expr(types.DAYS, "to_days(CAST({} - {} AS INT))", cast(a, DATE), cast(b, DATE))
        clocks = cast(a, TIMESTAMP), cast(b, TIMESTAMP)  # Spark ignores a change of the clocks between the two
        return expr(types.DURATION, "to_microseconds(epoch_us({}) - epoch_us({}))", *clocks)
    if op in "+-" and x.is_interval and x.name == y.name:
        return expr(common_type([x, y]), f"{{}} {op} {{}}", a, b)
    if op == "/" and x.is_interval and x.name == y.name:
        return expr(DOUBLE, "{} / {}", interval_size(a), _divisor(interval_size(b)))
    if op in "*/" and x.is_interval and y.is_number:
        size = expr(BIGINT, f"round({{}} {op} {{}})", interval_size(a), _divisor(b) if op == "/" else b)
        if x.name == "months":
            return expr(types.MONTHS, "to_months({})", plain_cast(size, types.INT))
        return expr(types.DURATION, "to_microseconds({})", plain_cast(size, BIGINT))
    raise SqlError(f"{op} does not work on {x.label} and {y.label}. Use an interval, as in d + INTERVAL 3 DAYS.")

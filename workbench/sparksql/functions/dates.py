"""Functions of dates and times."""

import re

from sqlglot import exp

from workbench.core import types
from workbench.core.errors import SqlError, suggestion
from workbench.core.types import BIGINT, DATE, DOUBLE, INT, STRING, TIMESTAMP, TIMESTAMP_TZ
from workbench.sparksql.casts import cast, from_epoch, interval_size
from workbench.sparksql.date_formats import read_timestamp, write_timestamp
from workbench.sparksql.functions.numbers import rounded
from workbench.sparksql.functions.registry import Call, define, function, special
from workbench.sparksql.operators import MICROSECONDS, MONTHS, converted, without_zone
from workbench.sparksql.tree import Sql, expr, holds, literal, plain_cast, when
from workbench.sparksql.values import Value

_SECONDS_FORMAT = "yyyy-MM-dd HH:mm:ss"
_WEEKDAYS = ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"]
_PARTS = {
    "year y years yr yrs": "year({})", "yearofweek": "isoyear({})", "quarter qtr": "quarter({})",
    "month mon mons months": "month({})", "week w weeks": "week({})", "day d days": "day({})",
    "dayofweek dow": "dayofweek({}) + 1", "dayofweek_iso dow_iso": "isodow({})", "doy": "dayofyear({})",
    "hour h hours hr hrs": "hour({})", "minute m min mins minutes": "minute({})",
    "second s sec seconds secs": "microsecond({}) * 0.000001",
}  # fmt: skip
_SECONDS = types.decimal(8, 6)
_MONTHS_PARTS = {"year": "{} // 12", "month": "{} % 12"}
_DURATION_PARTS = {
    "day": "{} // 86400000000", "hour": "{} // 3600000000 % 24", "minute": "{} // 60000000 % 60",
    "microsecond": "{} % 60000000 * 0.000001",
}  # fmt: skip
_COARSE_UNITS = {
    "year": "year",
    "yyyy": "year",
    "yy": "year",
    "quarter": "quarter",
    "month": "month",
    "mm": "month",
    "mon": "month",
    "week": "week",
}
_UNITS = _COARSE_UNITS | {"dd": "day"} | {unit.lower(): unit.lower() for unit in MICROSECONDS}

for _name in ("year", "quarter", "month", "day", "dayofmonth", "dayofyear", "weekofyear"):
    define(_name, "date -> int", f"{_name}({{}})")
for _name in ("hour", "minute", "second"):
    define(_name, "timestamp -> int", f"{_name}({{}})")
define("dayofweek", "date -> int", "dayofweek({}) + 1")
define("weekday", "date -> int", "isodow({}) - 1")
define("dayname", "date -> string", "strftime({}, '%a')")
define("monthname", "date -> string", "strftime({}, '%b')")
define("last_day", "date -> date", "last_day({})")
define("date_sub", "date int -> date", "{} - CAST({} AS INT)")
define("add_months", "date int -> date", "{} + to_months(CAST({} AS INT))")
define("unix_date", "date -> int", "{} - DATE '1970-01-01'")
define("date_from_unix_date", "int -> date", "DATE '1970-01-01' + CAST({} AS INT)")
define("unix_seconds", "instant -> bigint", "floor(epoch({}))")
define("unix_millis", "instant -> bigint", "floor(epoch_us({}) * 0.001)")
define("unix_micros", "instant -> bigint", "epoch_us({})")
define("timestamp_millis", "bigint -> timestamp", "make_timestamptz(CAST({} AS BIGINT) * 1000)")
define("timestamp_micros", "bigint -> timestamp", "make_timestamptz(CAST({} AS BIGINT))")


@special("current_date curdate current_timestamp now localtimestamp current_timezone")
def _now(call: Call) -> Value:
    call.expect(0, 0)
    clock = call.scope.context.clock
    if call.name == "current_timezone":
        return Value(literal(clock.timezone))
    call.scope.context.reads_clock = True
    return Value(literal(clock.local.date() if "date" in call.name else clock.local))


def _parsed(call: Call, default: str = "") -> Sql:
    """The first argument as a timestamp: as it is if it has that type, or else read by the pattern."""
    value, *_ = call.values(1, 2)
    if call.name.endswith("_ntz") and len(call.nodes) == 1:
        value = without_zone(value)
    pattern = call.argument(call.nodes[1], "text!") if len(call.nodes) == 2 else default
    if value.type.is_temporal and (value.typed is None or len(call.nodes) == 1):
        call.used.append(value)
        return value.sql
    if not pattern:
        call.used.append(result := converted(value, TIMESTAMP, trying=True))
        return result.sql
    if call.name.endswith("_ntz") and re.search("[XxZ]", re.sub("'[^']*'", "", pattern)):
        raise SqlError(
            f"On DuckDB {call.name} reads no offset by a pattern. Use to_timestamp, or leave the pattern out."
        )
    call.used.append(value := value.to(STRING))
    return read_timestamp(value.sql, pattern)


@special("to_date try_to_date")
def _to_date(call: Call) -> Value:
    if len(call.nodes) == 1:
        value = call.values(1)[0]
        return converted(value.to(STRING) if value.type.is_number else value, DATE, trying=True)
    return call.result(cast(_parsed(call), DATE))


@special("to_timestamp try_to_timestamp to_timestamp_ltz to_timestamp_ntz")
def _to_timestamp(call: Call) -> Value:
    return call.result(cast(_parsed(call), TIMESTAMP))


@special("unix_timestamp to_unix_timestamp")
def _unix_timestamp(call: Call) -> Value:
    moment = _parsed(call, _SECONDS_FORMAT) if call.nodes else _now(call).sql
    return call.result(expr(BIGINT, "epoch_us({}) // 1000000", cast(moment, TIMESTAMP_TZ)))


@function("from_unixtime", "bigint text!?")
def _from_unixtime(seconds: Sql, pattern: str = _SECONDS_FORMAT) -> Sql:
    return write_timestamp(cast(from_epoch(expr(BIGINT, "CAST({} AS BIGINT) * 1000000", seconds)), TIMESTAMP), pattern)


@function("timestamp_seconds", "number")
def _timestamp_seconds(seconds: Sql) -> Sql:
    return cast(seconds, TIMESTAMP)


function("date_format", "timestamp text!")(write_timestamp)


@function("make_date", "int int int")
def _make_date(year: Sql, month: Sql, day: Sql) -> Sql:
    real = holds("abs(CAST({} AS BIGINT)) < 5000000 AND {} BETWEEN 1 AND 12", year, month)
    first = expr(DATE, "make_date({}, {}, 1)", year, month)
    fits = holds("{} BETWEEN 1 AND day(last_day({}))", day, first)
    return when(real, when(fits, expr(DATE, "{} + CAST({} - 1 AS INT)", first, day)))


@function("make_timestamp try_make_timestamp", "int int int int int double")
def _make_timestamp(year: Sql, month: Sql, day: Sql, hour: Sql, minute: Sql, second: Sql) -> Sql:
    real = holds("{} BETWEEN 0 AND 23 AND {} BETWEEN 0 AND 59 AND {} BETWEEN 0 AND 60", hour, minute, second)
    since = expr(BIGINT, "CAST(({} * 3600 + {} * 60 + {}) * 1000000 AS BIGINT)", hour, minute, second)
    return when(real, expr(TIMESTAMP, "{} + to_microseconds({})", _make_date(year, month, day), since))


def _unit(call: Call) -> str:
    node = call.nodes[0]
    unit = node.name.upper().replace("DAYOFYEAR", "DAY") if isinstance(node, exp.Column | exp.Var) else ""
    if unit not in MONTHS and unit not in MICROSECONDS:
        raise SqlError(f"With three arguments, {call.name} starts with a unit such as DAY, without quotes.")
    return unit


@special("date_add dateadd timestampadd")
def _add(call: Call) -> Value:
    if len(call.nodes) == 2:
        return call.result(expr(DATE, "{} + CAST({} AS INT)", *call.arguments("date int")))
    call.expect(3, 3)
    unit, count = _unit(call), call.argument(call.nodes[1], "bigint")
    moment = call.argument(call.nodes[2], "any")
    if moment.type != TIMESTAMP_TZ or unit in (*MONTHS, "WEEK", "DAY"):  # hours pass evenly when the clocks change
        moment = call.argument(call.nodes[2], "timestamp")
    step = "to_months(CAST({} * {} AS INT))" if unit in MONTHS else "to_microseconds(CAST({} AS BIGINT) * {})"
    return call.result(expr(moment.type, "{} + " + step, moment, count, (MONTHS | MICROSECONDS)[unit]))


@special("datediff date_diff timestampdiff timediff")
def _difference(call: Call) -> Value:
    if len(call.nodes) == 2:
        return call.result(plain_cast(expr(INT, "{} - {}", *call.arguments("date date")), INT))
    call.expect(3, 3)
    unit, (start, end) = _unit(call), (call.argument(node, "timestamp") for node in call.nodes[1:])
    if unit in MICROSECONDS:
        return call.result(expr(BIGINT, "(epoch_us({}) - epoch_us({})) // {}", end, start, MICROSECONDS[unit]))
    # Whole months as Java counts them: a day is not complete until its time has come, nor a month until its day has.
    last = expr(
        DATE,
        "CAST({1} AS DATE) + CASE WHEN CAST({1} AS DATE) > CAST({0} AS DATE) AND CAST({1} AS TIME) < CAST({0} AS TIME) "
        "THEN -1 WHEN CAST({1} AS DATE) < CAST({0} AS DATE) AND CAST({1} AS TIME) > CAST({0} AS TIME) "
        "THEN 1 ELSE 0 END",
        start,
        end,
    )
    packed = (expr(BIGINT, "(year({0}) * 12 + month({0})) * 32 + day({0})", day) for day in (last, start))
    return call.result(expr(BIGINT, "({} - {}) // 32 // {}", *packed, MONTHS[unit]))


@function("months_between", "timestamp timestamp bool!?")
def _months_between(end: Sql, start: Sql, rounding: bool = True) -> Sql:
    months = expr(DOUBLE, "CAST((year({0}) - year({1})) * 12 + month({0}) - month({1}) AS DOUBLE)", end, start)
    seconds = (
        expr(BIGINT, "day({0}) * 86400 + hour({0}) * 3600 + minute({0}) * 60 + second({0})", t) for t in (end, start)
    )
    between = expr(DOUBLE, "{} + ({} - {}) / 2678400", months, *seconds)
    whole = holds("day({0}) = day({1}) OR day({0}) = day(last_day({0})) AND day({1}) = day(last_day({1}))", end, start)
    return when(whole, months, rounded(between, 8) if rounding else between)


@function("next_day", "date text!")
def _next_day(day: Sql, name: str) -> Sql:
    for number, weekday in enumerate(_WEEKDAYS, start=1):
        if name.upper() in (weekday, weekday[:2], weekday[:3]):
            return expr(DATE, "{0} + CAST(({1} + 6 - isodow({0})) % 7 + 1 AS INT)", day, number)
    raise SqlError(f"'{name}' is not a day of the week.")


def _known(unit: str, units: dict[str, str]) -> str:
    if unit.lower() not in units:
        raise SqlError(f"'{unit}' is not a unit here.{suggestion(unit, units, listed='The units are')}")
    return units[unit.lower()]


@function("trunc", "date text!")
def _trunc(day: Sql, unit: str) -> Sql:
    return plain_cast(expr(DATE, "date_trunc({}, {})", _known(unit, _COARSE_UNITS), day), DATE)


@function("date_trunc", "text! timestamp")
def _date_trunc(unit: str, moment: Sql) -> Sql:
    return plain_cast(expr(TIMESTAMP, "date_trunc({}, {})", _known(unit, _UNITS), moment), TIMESTAMP)


@special("date_part datepart")
def _date_part(call: Call) -> Value:
    part, moment = call.arguments("text! any")
    templates = {name: template for names, template in _PARTS.items() for name in names.split()}
    template = _known(part, templates)
    if moment.type.is_interval:
        return call.result(_interval_part(template.partition("(")[0], moment))
    # Text is read as a date for the parts of a date, so an offset does not move it to another day.
    timed = template.startswith(("hour", "minute", "microsecond"))
    found = expr(INT, template, call.argument(call.nodes[1], "timestamp" if timed else "date"))
    return call.result(plain_cast(found, _SECONDS if template.startswith("micro") else INT))


def _interval_part(part: str, interval: Sql) -> Sql:
    parts = _MONTHS_PARTS if interval.type.name == "months" else _DURATION_PARTS
    if part not in parts:
        raise SqlError(f"This interval has no {part}. It has {', '.join(parts).replace('micro', '')}.")
    return plain_cast(expr(INT, parts[part], interval_size(interval)), _SECONDS if part == "microsecond" else INT)

"""Functions that move a time between zones, and those that make intervals."""

from workbench.core import types
from workbench.core.types import BIGINT, INT, TIMESTAMP, TIMESTAMP_TZ
from workbench.sparksql.arithmetic import CALENDAR
from workbench.sparksql.casts import cast
from workbench.sparksql.functions.registry import Call, function, special
from workbench.sparksql.operators import MICROSECONDS, without_zone
from workbench.sparksql.tree import Sql, expr, holds, listed, literal, plain_cast, when
from workbench.sparksql.values import Value


def _offset(zone: Sql) -> Sql:
    """DuckDB knows regions; Spark also takes offsets such as +02:00."""
    return expr(
        types.DURATION,
        r"to_microseconds(epoch_us(TIMESTAMPTZ '2000-01-01 00:00:00+00') - epoch_us(CAST('2000-01-01 00:00:00' || "
        r"regexp_replace(coalesce(nullif(regexp_replace({}, '^[A-Z]*', ''), ''), '+0'), "
        r"'^([+-])(\d)\b', '\10\2') AS TIMESTAMPTZ)))",
        zone,
    )


def _is_offset(zone: Sql) -> Sql:
    return holds(r"regexp_matches({}, '^(UTC|GMT|UT)?[+-]\d|^Z$')", zone)


def _clock_in(zone: Sql, instant: Sql) -> Sql:
    by_offset = expr(TIMESTAMP, "timezone('UTC', {}) + {}", instant, _offset(zone))
    return when(_is_offset(zone), by_offset, expr(TIMESTAMP, "timezone({}, {})", zone, instant))


def _instant_in(zone: Sql, clock: Sql) -> Sql:
    by_offset = expr(TIMESTAMP_TZ, "timezone('UTC', {} - {})", clock, _offset(zone))
    # Of the hour that comes twice when clocks go back, DuckDB takes the second and Spark the first.
    earlier = expr(TIMESTAMP_TZ, "timezone({}, {}) - INTERVAL 1 HOUR", zone, clock)
    twice = holds("timezone({}, {}) = {}", zone, earlier, clock)
    return when(_is_offset(zone), by_offset, when(twice, earlier, expr(TIMESTAMP_TZ, "timezone({}, {})", zone, clock)))


@function("from_utc_timestamp", "instant string")
def _from_utc(moment: Sql, zone: Sql) -> Sql:
    return cast(expr(TIMESTAMP_TZ, "timezone('UTC', {})", _clock_in(zone, moment)), TIMESTAMP)


@function("to_utc_timestamp", "instant string")
def _to_utc(moment: Sql, zone: Sql) -> Sql:
    return cast(_instant_in(zone, expr(TIMESTAMP, "timezone('UTC', {})", moment)), TIMESTAMP)


@special("convert_timezone")
def _convert(call: Call) -> Value:
    call.expect(2, 3)
    zones = [literal(call.scope.context.clock.timezone), *(call.argument(node, "string") for node in call.nodes[:-1])]
    call.used.append(clock := without_zone(call.values(2)[-1]).to(TIMESTAMP))
    return call.result(_clock_in(zones[-1], _instant_in(zones[-2], clock.sql)))


def _duration(units: str, sizes: list[Sql]) -> Sql:
    terms = (
        expr(BIGINT, "CAST({} * {} AS BIGINT)", size, Sql(f"CAST({MICROSECONDS[unit]} AS BIGINT)"))
        for unit, size in zip(units.split(), sizes, strict=False)
    )
    return expr(types.DURATION, "to_microseconds({})", listed([literal(0), *terms], " + "))


@special("make_dt_interval")
def _days_and_time(call: Call) -> Value:
    return call.result(_duration("DAY HOUR MINUTE SECOND", call.arguments("int? int? int? number?")))


@function("make_ym_interval", "int? int?")
def _years_and_months(*sizes: Sql) -> Sql:
    years, months = [*sizes, literal(0), literal(0)][:2]
    return expr(types.MONTHS, "to_months({})", plain_cast(expr(INT, "{} * 12 + {}", years, months), INT))


@function("make_interval try_make_interval", "int? int? int? int? int? int? number?")
def _calendar_interval(*sizes: Sql) -> Sql:
    """Months, days and time together. It can only be added to a date or a timestamp."""
    months, rest = _years_and_months(*sizes[:2]), _duration("WEEK DAY HOUR MINUTE SECOND", list(sizes[2:]))
    return expr(CALENDAR, "{} + {}", months, rest)

"""Spark's casts with ANSI off, and the type that several values have in common.

DuckDB's own casts from text are no validators (`2.6` is 3, `0x1F` is 31, `epoch` is a date), so each is guarded
by the shape that Spark accepts.
"""

from collections.abc import Iterable
from functools import cache, reduce

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, BOOLEAN, DATE, DOUBLE, STRING, TIMESTAMP, TIMESTAMP_TZ, Type
from workbench.sparksql.tree import (
    Literal,
    Sql,
    as_instant,
    expr,
    holds,
    listed,
    matches,
    not_null,
    null,
    plain_cast,
    plain_try_cast,
    type_name,
    when,
)

_SPACE = r"[\x00-\x20]*"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_DAY = r"\d{4,7}-\d\d?-\d\d?"
_CLOCK = r"([01]?\d|2[0-3])(?::([0-5]?\d)(?::([0-5]?\d)(?:\.(\d*))? *([A-Za-z+-]\S*)?)?)?"
_OFFSET = r"(?:UTC|GMT|UT)?([+-])(\d\d?):?(\d\d?)?"


def cast(value: Sql, to: Type, *, trying: bool = False) -> Sql:
    """`cast`, or `try_cast`, which is stricter about text and gives NULL where a number is out of range."""
    kind = value.type
    if kind == types.NULL or (isinstance(value, Literal) and value.value is None):
        return null(to)
    if kind == to and not to.is_integer:
        return value
    found = _cast(value, to, trying)
    if to.is_integer and (kind.is_integer or kind.is_decimal) and not trying:
        return narrowed(found, value, to)
    template = "TRY_CAST({} AS {})" if trying else "CAST({} AS {})"
    if to == TIMESTAMP and not kind.is_temporal:  # by way of an instant, so that an offset counts
        return found.on_spark(f"CAST({template} AS TIMESTAMP_NTZ)", value, type_name(TIMESTAMP_TZ))
    return found.on_spark(template, as_instant(value) if to.is_number or to == BOOLEAN else value, type_name(to))


NARROWED = "CASE WHEN {0} IS NOT NULL THEN coalesce(TRY_CAST({0} AS {1}), raise_error({2})) END"


def narrowed(found: Sql, wide: Sql, to: Type) -> Sql:
    """On Spark it is worked out `wide`, and stops with an error where it would wrap around."""
    too_large = "A number grew too large. Cast it to double or to decimal(38,0) first."
    return found.on_spark(NARROWED, wide, type_name(to), too_large)


def _cast(value: Sql, to: Type, trying: bool) -> Sql:
    kind = value.type
    if to == STRING:
        return _to_text(value)
    if kind == STRING:
        return _from_text(value, to, trying)
    if to.is_number or to == BOOLEAN:
        return _to_number(value, to, trying)
    if kind.is_temporal and to.is_temporal:
        return plain_cast(value, to)
    if kind.is_number and to in (TIMESTAMP, TIMESTAMP_TZ):
        micros = plain_try_cast(expr(DOUBLE, "trunc({} * 1000000)", _for_scaling(value)), BIGINT)
        return plain_cast(from_epoch(micros), to)
    if kind.is_interval and kind.name == to.name:
        return value.as_type(to)
    if kind.name == to.name == "struct" and len(kind.items) == len(to.items):
        members = (cast(member, item, trying=trying) for member, item in zip(members_of(value), to.items, strict=True))
        return when(not_null(value), plain_cast(expr(to, "row({})", listed(members)), to))
    if kind.name == to.name == "array":
        element = cast(Sql("item", type=kind.items[0]), to.items[0], trying=trying)
        return expr(to, "list_transform({}, lambda item: {})", value, element)
    raise _impossible(kind, to)


def widen(value: Sql, to: Type) -> Sql:
    """The cast that Spark adds by itself. Integers are left alone, since arithmetic may have widened them."""
    if value.type == to:
        return value
    return value.as_type(to) if value.type.is_integer and to.is_integer else cast(value, to)


def from_epoch(micros: Sql) -> Sql:
    return expr(TIMESTAMP_TZ, "make_timestamptz({})", micros)


def _for_scaling(value: Sql) -> Sql:
    return value if value.type.is_floating else plain_cast(value, types.decimal(38, value.type.scale))


def _impossible(kind: Type, to: Type) -> SqlError:
    hint = " Use to_date(value, 'yyyyMMdd')." if kind.is_number and to == DATE else ""
    return SqlError(f"A value of type {kind} cannot be used as {to}.{hint}")


def _from_text(text: Sql, to: Type, trying: bool) -> Sql:
    if to.is_integer:
        shape = r"[+-]?\d+" if trying else r"[+-]?(\d+\.?\d*|\.\d*)"
        # With no test by a pattern and no cast that can fail, DuckDB works on a file's dictionary rather than its rows.
        fitting = expr(STRING, "regexp_extract({}, {}, 0)", text, f"^{_SPACE}{shape}{_SPACE}$")
        whole = expr(STRING, r"regexp_replace({}, '^[^\d+-.]*([+-]?)(?:(\d+)|\.)(?s:.*)', '\10\2')", fitting)
        odd = plain_try_cast(whole, to)
        # Writing the number out again is quicker than a look at its every sign.
        number = plain_try_cast(text, to)
        padded = when(holds("{} NOT GLOB '*[!0-9-]*'", text), number, odd)
        return when(holds("{} = {}", plain_try_cast(number, STRING), text), number, padded)
    if to.is_decimal or to.is_floating:
        shape = rf"{_NUMBER}[dDfF]?|[+-]?((?i:inf|infinity)|NaN)|(?i:nan)" if to.is_floating else _NUMBER
        loose = text if to.is_floating else with_ascii_digits(text)
        bare = expr(STRING, r"regexp_replace({}, '[\x00-\x20]+|([\d.])[dDfF]', '\1', 'g')", loose)
        odd = when(matches(loose, f"{_SPACE}({shape}){_SPACE}"), plain_try_cast(bare, to))
        return when(matches(text, r"-?\d+(\.\d+)?"), plain_try_cast(text, to), odd)
    if to == BOOLEAN:
        yes, no = (matches(text, f"{_SPACE}(?i:{words}){_SPACE}") for words in ("t|true|y|yes|1", "f|false|n|no|0"))
        return holds("CASE WHEN {} THEN TRUE WHEN {} THEN FALSE END", yes, no)
    if to == DATE:
        return when(matches(text, r"\d{4}-\d\d-\d\d"), plain_try_cast(text, DATE), _loose_date(text))
    if to in (TIMESTAMP, TIMESTAMP_TZ):
        usual = matches(text, r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?)?")
        return plain_cast(when(usual, plain_try_cast(text, TIMESTAMP), _loose_timestamp(text)), to)
    if to == types.TIME:
        return when(matches(text, r"([01]?\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?"), plain_try_cast(text, to))
    if to == types.BINARY:
        return expr(to, "encode({})", text)
    raise _impossible(STRING, to)


def with_ascii_digits(text: Sql) -> Sql:
    """Java's decimals take the digits of any script."""
    return expr(
        STRING, "CASE WHEN strlen({0}) = length({0}) THEN {0} ELSE translate({0}, {1}, {2}) END", text, *_digits()
    )


@cache
def _digits() -> tuple[str, str]:
    foreign = "".join(filter(str.isdecimal, map(chr, range(128, 0x10000))))
    return foreign, "".join(str(int(digit)) for digit in foreign)


def _loose_date(text: Sql) -> Sql:
    """A year or a month alone counts, and whatever follows a whole date is ignored."""
    shape = rf"{_SPACE}\+?({_DAY}([ T](?s:.*))?|\d{{4,7}}(-\d\d?)?){_SPACE}"
    padded = expr(STRING, r"regexp_extract(regexp_extract({}, '\d[\d-]*') || '-1-1', '\d+-\d+-\d+')", text)
    return when(matches(text, shape), plain_try_cast(padded, DATE))


def _loose_timestamp(text: Sql) -> Sql:
    shape = rf"^{_SPACE}(?:\+?({_DAY})[ T]|T)?{_CLOCK}{_SPACE}$"
    parts = expr(STRING, "regexp_extract({}, {}, ['day', 'h', 'm', 's', 'f', 'zone'])", text, shape)
    local = Sql(
        "(CASE p.day WHEN '' THEN current_date ELSE TRY_CAST(p.day AS DATE) END + make_time(CAST(p.h AS INT), "
        "CAST('0' || p.m AS INT), CAST('0' || p.s AS INT)) + to_microseconds(CAST(rpad(p.f, 6, '0') AS INT)))"
    )
    minutes = expr(
        BIGINT,
        r"CAST(regexp_replace(p.zone, {0}, '\1\2') AS INT) * 60 + "
        r"CAST(regexp_replace(p.zone, {0}, '\10\3') AS INT)",
        _OFFSET,
    )
    zoned = expr(
        TIMESTAMP,
        "CASE WHEN p.zone = '' THEN {0} WHEN p.zone = 'Z' THEN CAST(timezone('UTC', {0}) AS TIMESTAMP) "
        "WHEN regexp_full_match(p.zone, {1}) THEN CASE WHEN abs({2}) <= 1080 "
        "THEN CAST(timezone('UTC', {0} - to_minutes({2})) AS TIMESTAMP) END "
        "WHEN regexp_full_match(p.zone, '[A-Z]{{3}}|[A-Z]\\w+/\\S+') "
        "THEN TRY(CAST(timezone(p.zone, {0}) AS TIMESTAMP)) END",
        local,
        _OFFSET,
        minutes,
    )
    timed = holds("regexp_matches({0}, {1}) AND regexp_matches({0}, '[-:T]')", text, shape)
    day_alone = when(matches(text, rf"{_SPACE}\+?[\d-]+{_SPACE}"), plain_try_cast(_loose_date(text), TIMESTAMP))
    return when(timed, expr(TIMESTAMP, "list_transform([{}], lambda p: {})[1]", parts, zoned), day_alone)


def _to_number(value: Sql, to: Type, trying: bool) -> Sql:
    kind = value.type
    if kind in (TIMESTAMP, TIMESTAMP_TZ):
        seconds = expr(types.decimal(26, 6), "epoch_us({}) * 0.000001", plain_cast(value, TIMESTAMP_TZ))
        return _to_number(expr(seconds.type, "floor({})", seconds) if to.is_integer else seconds, to, True)
    if kind.is_interval and to.is_integer:
        return plain_cast(expr(BIGINT, "{} // {}", interval_size(value), kind.scale), to)
    if not (kind.is_number or kind == BOOLEAN):
        raise _impossible(kind, to)
    if to == BOOLEAN:
        return holds("{} <> 0", value)
    if to.is_floating:
        return plain_try_cast(value, to)
    if to.is_decimal:
        # Spark rounds the shortest text of a double, so 1.005 goes up.
        return plain_try_cast(plain_cast(plain_cast(value, DOUBLE), STRING) if kind.is_floating else value, to)
    if kind.is_decimal or kind.is_floating:
        value = expr(kind, "trunc({})", value)
    if trying:
        return plain_try_cast(value, to)
    if kind.is_floating and to in (types.INT, BIGINT):
        top = 2 ** (31 if to == types.INT else 63) - 1
        template = "CASE WHEN isnan({0}) THEN 0 WHEN {0} >= {1} THEN {1} WHEN {0} <= {2} THEN {2} ELSE {3} END"
        return expr(to, template, value, top, -top - 1, plain_cast(value, to))
    return plain_cast(value, to)  # stops with an error where Spark would wrap around


def interval_size(value: Sql) -> Sql:
    """In months or in microseconds."""
    return expr(BIGINT, "year({0}) * 12 + month({0})" if value.type.name == "months" else "epoch_us({0})", value)


def _to_text(value: Sql) -> Sql:
    kind = value.type
    if kind.is_floating:
        return _java_number(value)
    if kind.is_decimal:
        return _java_decimal(value)
    if kind == TIMESTAMP_TZ:
        value = plain_cast(value, TIMESTAMP)
    elif kind == types.BINARY:
        return expr(STRING, "decode({})", value)
    elif kind.name == "array":
        items = expr(kind, "list_transform({}, lambda item: {})", value, _or_null(Sql("item", type=kind.items[0])))
        return expr(STRING, "'[' || array_to_string({}, ', ') || ']'", items)
    elif kind.name == "struct":
        members = listed(map(_or_null, members_of(value)))
        return when(not_null(value), expr(STRING, "'{{' || concat_ws(', ', {}) || '}}'", members))
    elif kind.items or kind.is_interval:
        what = "A map" if kind.items else "An interval"
        raise SqlError(f"{what} cannot be turned into text on DuckDB. Use its parts, or the Spark engine.")
    return plain_cast(value, STRING)


def _or_null(value: Sql) -> Sql:
    return expr(STRING, "coalesce({}, 'null')", cast(value, STRING))


def members_of(struct: Sql) -> list[Sql]:
    def member(place: int, kind: Type) -> Sql:
        return expr(kind, "struct_extract_at({}, {})", struct, place + 1).on_spark(
            "{}[{}]", struct, struct.type.fields[place]
        )

    return [member(*pair) for pair in enumerate(struct.type.items)]


def plain_text(value: Sql) -> Sql:
    """As a cast to string, but a decimal never gets an exponent."""
    kind = value.type
    if not kind.is_decimal:
        return cast(value, STRING)
    if kind.precision == kind.scale < types.MAX_DIGITS:
        value = plain_cast(value, types.decimal(kind.precision + 1, kind.scale))  # or DuckDB writes .50
    return plain_cast(value, STRING)


def _java_decimal(value: Sql) -> Sql:
    """Below a millionth, Java writes an exponent: 0E-8, 1.20E-7."""
    plain, scale = plain_text(value), value.type.scale
    if scale <= 6:
        return plain
    digits = expr(STRING, "coalesce(nullif(ltrim({}, '-0.'), ''), '0')", plain)
    template = "if({0} < 0, '-', '') || rtrim(left({1}, 1) || '.' || substr({1}, 2), '.') || 'E' || (length({1}) - {2})"
    tiny = holds("starts_with(ltrim({}, '-0'), '.000000')", plain)
    return when(tiny, expr(STRING, template, value, digits, scale + 1), plain)


def _java_number(value: Sql) -> Sql:
    """Java writes the same shortest digits as DuckDB, but with an exponent from 10^7 up and below 10^-3."""
    plain = plain_cast(value, STRING)
    digits = expr(STRING, r"trim(regexp_replace({}, 'e.*|\D', '', 'g'), '0')", plain)
    exponent = expr(
        BIGINT,
        "CASE WHEN contains({0}, 'e') THEN CAST(split_part({0}, 'e', 2) AS INT) WHEN abs({1}) < 1 THEN -4 "
        "ELSE length(split_part(ltrim({0}, '-'), '.', 1)) - 1 END",
        plain,
        value,
    )
    return expr(
        STRING,
        "CASE WHEN {0} = 0 OR abs({0}) >= 0.001 AND abs({0}) < 1e7 THEN {1} WHEN isnan({0}) THEN 'NaN' "
        "WHEN isinf({0}) THEN replace({1}, 'inf', 'Infinity') ELSE if({0} < 0, '-', '') || left({2}, 1) || '.' || "
        "coalesce(nullif(substr({2}, 2), ''), '0') || 'E' || CAST({3} AS VARCHAR) END",
        value,
        plain,
        digits,
        exponent,
    )


def as_decimal(kind: Type) -> Type:
    return types.decimal(types.INTEGER_DIGITS[kind.name], 0) if kind.is_integer else kind


def common_type(kinds: Iterable[Type]) -> Type:
    """What the branches of a CASE, or the arguments of coalesce, all become."""
    # Text first, since it takes in types that have nothing else in common.
    return reduce(_wider, sorted(kinds, key=lambda kind: kind != STRING), types.NULL)


def _wider(a: Type, b: Type) -> Type:
    if a == b or types.NULL in (a, b):
        return b if a == types.NULL else a
    if a.is_integer and b.is_integer:
        return max(a, b, key=lambda kind: types.INTEGER_DIGITS[kind.name])
    if a.is_number and b.is_number:
        if a.is_floating or b.is_floating:
            return types.FLOAT if DOUBLE not in (a, b) and not (a.is_decimal or b.is_decimal) else DOUBLE
        a, b = as_decimal(a), as_decimal(b)
        whole = max(a.precision - a.scale, b.precision - b.scale)
        scale = min(max(a.scale, b.scale), types.MAX_DIGITS - whole)
        return types.decimal(whole + scale, scale)
    if a.is_temporal and b.is_temporal:
        return TIMESTAMP
    if a.is_interval and a.name == b.name:
        return min(a, b, key=lambda kind: kind.scale)
    if a.name == b.name == "array":
        return types.array_of(common_type([a.items[0], b.items[0]]))
    if a.name == b.name == "struct" and len(a.items) == len(b.items):
        return Type("struct", items=tuple(map(common_type, zip(a.items, b.items, strict=True))), fields=a.fields)
    if a == STRING and (b.is_number or b.is_temporal or b == types.TIME):
        return STRING
    raise SqlError(f"Values of type {a} and {b} cannot be mixed. Cast one of them, as in cast(value AS string).")

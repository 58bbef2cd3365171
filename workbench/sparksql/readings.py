"""The SQL that turns a column's text into its values, as its reading says."""

import re

from workbench.core import types
from workbench.core.readings import Reading
from workbench.core.types import BOOLEAN, STRING, TIMESTAMP, TIMESTAMP_TZ, Type
from workbench.sparksql import date_formats
from workbench.sparksql.tree import (
    Spark,
    Sql,
    expr,
    holds,
    listed,
    literal,
    matches,
    plain_cast,
    plain_try_cast,
    type_name,
    when,
)

SPACES = " \t\r\n\xa0\u202f"
SPACE = f"[{SPACES}]*"
TRUE_WORDS = "true|t|yes|y|wahr|ja|vrai|oui|verdadero|sí"
FALSE_WORDS = "false|f|no|n|falsch|nein|faux|non|falso"
CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|CNY|kr|zł)"
PLAIN_NUMBER = r"-?\d+(\.\d+)?"
ISO_FORMAT = "yyyy-MM-dd"
ISO_DATE = r"\d{4}-\d\d?-\d\d?"
_PLAIN_CLOCK = r"[ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?"
PLAIN_DATE = r"\d{4}-\d\d-\d\d"
PLAIN_INSTANT = rf"{PLAIN_DATE}({_PLAIN_CLOCK}(Z|[+-](0\d|1[0-4]):[0-5]\d)?)?"
ZONE = r"(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
_PARTS = ("day", "clock", "half", "zone")
TIME_OF_DAY = rf"(?:T|,? +)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?){SPACE}((?i:[ap]\.?m\.?))? ?({ZONE})?"


def trimmed(text: Sql) -> Sql:
    return expr(STRING, "trim({}, {})", text, SPACES)


def number_shape(mark: str) -> str:
    """A number with this decimal mark, as people write it: in groups, signed, as money or as a percentage."""
    other, mark = (",", r"\.") if mark == "." else (r"\.", ",")
    grouped = [rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+" for gap in (other, "[ \xa0\u202f]", "['’]")]
    if mark != ",":
        grouped.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")  # lakhs
    digits = rf"(?:(?:\d+|{'|'.join(grouped)})(?:{mark}\d*)?|{mark}\d+)"
    money, sign = f"{CURRENCY}{SPACE}", "[+\\-−]"
    unsigned = f"(?:(?:{money})?{digits}|{digits}{SPACE}(?:{CURRENCY}|%))"
    forms = [
        f"{sign}?{unsigned}",
        f"{money}{sign}{digits}",
        rf"(?:{money})?\({unsigned}\)",
        f"{digits}-",
        rf"{sign}?(?:\d+(?:{mark}\d*)?|{mark}\d+)[eE][+-]?\d+",
    ]
    return f"{SPACE}(?:{'|'.join(forms)}){SPACE}"


def bare_number(text: Sql, mark: str) -> Sql:
    """The digits of a cell that fits `number_shape`, without sign or ornament, and with a point."""
    digits = expr(STRING, "regexp_replace({}, {}, '', 'g')", text, f"[^0-9{mark}]")
    return digits if mark == "." else expr(STRING, "replace({}, ',', '.')", digits)


def has_exponent(text: Sql) -> Sql:
    return holds(r"regexp_matches({}, '[\d.,][eE][+-]?\d')", text)


def read_value(text: Sql, reading: Reading, kind: Type, *, plain: bool = False) -> Sql:
    """NULL where the text does not fit. `plain` promises that no cell needs more than a guarded cast."""
    if kind == STRING:
        return text
    if kind == BOOLEAN:
        yes, no = (matches(text, f"{SPACE}(?i:{words}){SPACE}") for words in (f"{TRUE_WORDS}|1", f"{FALSE_WORDS}|0"))
        return holds("CASE WHEN {} THEN TRUE WHEN {} THEN FALSE END", yes, no)
    if kind.is_number:
        usual = r"-?\d+" if reading.type == "integer" or reading.decimal_mark == "," else PLAIN_NUMBER
        rest = None if plain else _number(text, reading, kind)
    else:
        usual = {types.DATE: PLAIN_DATE, TIMESTAMP: f"{PLAIN_DATE}({_PLAIN_CLOCK})?"}.get(kind, PLAIN_INSTANT)
        rest = None if plain else _moment(trimmed(text), reading.date_format or ISO_FORMAT, kind)
    return when(matches(text, usual), plain_try_cast(text, kind), rest)


def _number(text: Sql, reading: Reading, kind: Type) -> Sql:
    mark = reading.decimal_mark or "."
    fits, digits = matches(text, number_shape(mark)), bare_number(text, mark)
    sign = expr(STRING, "if(regexp_matches({}, '[-−(]'), '-', '')", text)
    number = expr(STRING, "{} || {} || if(contains({}, '%'), 'e-2', '')", sign, digits, text)
    if kind.is_floating:
        scientific = expr(STRING, "replace(replace({}, ',', '.'), '−', '-')", trimmed(text))
        value = plain_try_cast(when(has_exponent(text), scientific, number), kind)
        return when(fits, when(holds("isfinite({})", value), value))
    fits = holds("{} AND NOT {}", fits, has_exponent(text))
    if reading.type == "integer":  # 4.0 is whole, but a cast would round 2.6
        fits = holds(r"{} AND NOT regexp_matches({}, '\.\d*[1-9]') AND NOT contains({}, '%')", fits, digits, text)
    return when(fits, plain_try_cast(number, kind))


def day_format(pattern: str) -> date_formats.Format:
    return date_formats.compiled(_lenient(pattern))


def _lenient(pattern: str) -> str:
    """People leave out leading zeros, so dd also takes one digit, unless the fields touch."""
    return re.sub(r"\b(?:(d)d|(M)M)\b", r"\1\2", pattern) if re.search("[^A-Za-z]", pattern) else pattern


def three_letter_months(text: Sql) -> Sql:
    """British and Australian settings shorten September to Sept."""
    found = expr(STRING, "regexp_replace({}, {}, {})", text, sept := "(?i)(sep)t([^e])", r"\1\2")
    return found.on_spark("regexp_replace({}, {}, '$1$2')", text, sept)


def _moment(text: Sql, pattern: str, kind: Type) -> Sql:
    form = day_format(pattern)
    if "MMM" in form.letters:
        text = three_letter_months(text)
    if form.letters & {"H", "HH", "h", "hh"}:
        moment = date_formats.read_timestamp(text, pattern).on_spark("try_to_timestamp({}, {})", text, pattern)
        return plain_cast(moment, kind)
    shape = f"^({form.shape}|{ISO_DATE})(?:{TIME_OF_DAY})?$"
    parts = expr(STRING, "regexp_extract({}, {}, ['day', 'clock', 'half', 'zone'])", text, shape)
    # Through a lambda, so that the pattern runs once however often its parts are used.
    found = expr(kind, "list_transform([{}], lambda cell: {})[1]", parts, _from_parts(form, kind))
    parts = listed(
        Spark(f"'{name}', regexp_extract({{}}, {{}}, {n})", (text, literal(shape))) for n, name in enumerate(_PARTS, 1)
    )
    return found.on_spark(
        "transform(array(named_struct({})), cell -> {})[0]", parts, _from_parts_by_spark(pattern, kind)
    )


def _from_parts_by_spark(pattern: str, kind: Type) -> Sql:
    day = "TRY_CAST(try_to_timestamp(cell.day, {0}) AS DATE)"
    if "yyyy" not in pattern:  # Spark puts every two-digit year after 2000
        day = f"add_months({day}, if(year({day}) > 2068, -1200, 0))"
    day = f"if(cell.day RLIKE '^[0-9][0-9][0-9][0-9]-[0-9]+-', TRY_CAST(cell.day AS DATE), {day})"
    hour = "CAST(substring_index(cell.clock, ':', 1) AS INT)"
    hour = (
        f"CASE WHEN cell.half = '' THEN {hour} WHEN {hour} BETWEEN 1 AND 12 THEN {hour} % 12 + if(cell.half ILIKE "
        "'p%', 12, 0) END"
    )
    clock = (
        f"if(cell.clock = '', '0:00:00', {hour} || regexp_replace(replace(cell.clock, ',', '.'), "
        "'^[0-9]+(:[0-9]+)$|^[0-9]+(.*)', if(length(cell.clock) < 6, '$1:00', '$2')))"
    )
    template = f"TRY_CAST({day} || ' ' || {clock}{' || cell.zone' * (kind == TIMESTAMP_TZ)} AS {{1}})"
    if kind == types.DATE:
        template = f"CASE WHEN cell.half = '' AND cell.clock RLIKE '^[0:.]*$' THEN {day} END"
    return Spark(template, (literal(_lenient(pattern)), type_name(kind)))


def _from_parts(form: date_formats.Format, kind: Type) -> Sql:
    day, clock, half, zone = (Sql(f"cell.{name}", type=STRING) for name in _PARTS)
    # ISO dates are never in doubt, so they are read in any column: a workbook mixes real dates with typed ones.
    iso = plain_try_cast(day, TIMESTAMP)
    is_iso = holds("{} GLOB '[0-9][0-9][0-9][0-9]-[0-9]*-*'", day)
    midnight = when(is_iso, iso, expr(TIMESTAMP, "try_strptime({}, {})", day, form.codes))
    if kind == types.DATE:
        return when(holds("{} = '' AND regexp_full_match({}, '[0:.]*')", half, clock), plain_cast(midnight, kind))
    time = plain_try_cast(expr(STRING, "coalesce(nullif(replace({}, ',', '.'), ''), '0:00')", clock), types.TIME)
    local = expr(
        TIMESTAMP,
        "CASE WHEN {2} = '' THEN CASE WHEN hour({1}) < 24 THEN CAST({0} AS DATE) + {1} END "
        "WHEN hour({1}) BETWEEN 1 AND 12 THEN CAST({0} AS DATE) + {1} "
        "+ to_hours(if(lower({2}) LIKE 'p%', 12, 0) - if(hour({1}) = 12, 12, 0)) END",
        midnight,
        time,
        half,
    )
    if kind == TIMESTAMP:
        return local
    offset = expr(STRING, "regexp_replace({}, '^[A-Z]+$', '+00')", zone)
    return plain_try_cast(expr(STRING, "CAST({} AS VARCHAR) || {}", local, offset), TIMESTAMP_TZ)

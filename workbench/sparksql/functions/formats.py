"""Numbers to text and back, by a format."""

import re

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import STRING
from workbench.sparksql.casts import as_decimal, cast, plain_text, with_ascii_digits
from workbench.sparksql.date_formats import write_timestamp
from workbench.sparksql.functions.numbers import rounded
from workbench.sparksql.functions.registry import Call, function, special
from workbench.sparksql.tree import Sql, expr, holds, listed, literal, matches, plain_cast, plain_try_cast, when
from workbench.sparksql.values import Value

_PICTURE = re.compile(r"(S|MI)?(\$)?([09]+(?:,[09]+)*)(?:\.([09]+))?(S|MI)?")


def _grouped(digits: Sql) -> Sql:
    """With commas between the thousands."""
    template = r"reverse(regexp_replace(reverse(split_part({0}, '.', 1)), '(\d\d\d)\B', '\1,', 'g'))"
    return expr(STRING, template + r" || regexp_extract({0}, '\..*')", digits)


def _layout(form: object) -> tuple[bool, int, int]:
    """Whether thousands are grouped, and the fewest and the most decimal places."""
    if isinstance(form, int) and 0 <= form <= 18:
        return True, form, form
    shape = (
        re.fullmatch(r"(?:(?:#+,)+(##[#0])|#*[#0])(?:\.(?=.)(0{0,9})(#{0,9}))?", form)
        if isinstance(form, str)
        else None
    )
    if not shape or "#.0" in shape[0]:  # which would write .50
        raise SqlError("On DuckDB format_number takes 0 to 18 decimal places, or a format such as '#,##0.00'.")
    grouped, always, optional = shape.groups("")
    return bool(grouped), len(always), len(always + optional)


@special("format_number")
def _format_number(call: Call) -> Value:
    number, form = call.arguments("number any")
    commas, fewest, places = _layout(getattr(form, "value", None))
    if number.type.is_floating:
        template = "CASE WHEN isnan({0}) THEN 'NaN' ELSE replace(format({1}, {0}), 'inf', '∞') END"
        text = expr(STRING, template, number, f"{{:{',' * commas}.{places}f}}")
    else:
        exact = plain_cast(number, as_decimal(number.type))
        size = plain_cast(rounded(expr(exact.type, "abs({})", exact), places, even=True), types.decimal(38, places))
        digits = plain_text(size)
        text = expr(STRING, "if({} < 0, '-', '') || {}", number, _grouped(digits) if commas else digits)
    if fewest != places:
        text = expr(STRING, r"rtrim(regexp_replace({}, {}, '\1'), '.')", text, rf"(\.\d{{{fewest}}}\d*?)0*$")
    return call.result(text)


@special("format_string printf")
def _format_string(call: Call) -> Value:
    call.expect(1, None)
    nodes, parts = iter(call.nodes[1:]), list[Sql]()
    for found in re.finditer(r"%([-0]?)(,?)(\d*)(?:\.(\d+))?(.?)|[^%]+", call.argument(call.nodes[0], "text!")):
        flag, comma, width, places, letter = found.groups()
        if letter in (None, "%"):
            parts.append(literal(letter or found[0]))
            continue
        node = next(nodes, None)
        if node is None or letter not in ("s", "d", "f") or (places and letter != "f") or (comma and letter == "s"):
            raise SqlError("On DuckDB format_string knows %s, %d and %.2f, with a width, and needs a value for each.")
        value = call.argument(node, {"s": "any", "d": "bigint", "f": "double"}[letter])
        if letter == "s":
            if value.type.is_temporal or value.type.items:
                raise SqlError(f"Spark's %s shows how a {value.type.label} is stored. Write cast(value AS string).")
            call.used.pop()
            value = call.argument(node, "string")
        digits = plain_text(cast(value, types.decimal(38, int(places or 6))) if letter == "f" else value)
        if letter != "s":
            digits = expr(STRING, "ltrim({}, '-')", digits)
            sign = expr(STRING, "if(signbit(CAST({} AS DOUBLE)), '-', '')", value)
            digits = expr(STRING, "{} || {}", sign, _grouped(digits) if comma else digits)
            large = expr(STRING, "error('format_string takes numbers of at most 38 digits on DuckDB.')")
            digits = when(
                holds("isfinite({})", value), expr(STRING, "coalesce({}, {})", digits, large), cast(value, STRING)
            )
        text = expr(STRING, "coalesce({}, {})", digits, "null"[: int(places or 4)])
        filler = when(matches(text, r"-?\d.*"), literal("0" if flag == "0" else " "), literal(" "))
        gap = expr(STRING, "repeat({}, {} - length({}))", filler, int(width or 0), text)
        zeros = r"CASE WHEN regexp_matches({0}, '^-\d') THEN '-' || {1} || substr({0}, 2) ELSE {1} || {0} END"
        parts.append(expr(STRING, {"-": "{0} || {1}", "0": zeros, "": "{1} || {0}"}[flag], text, gap))
    return call.result(listed(parts or [literal("")], " || ").as_type(STRING))


def _picture(picture: str) -> tuple[str, str, str, str, str]:
    """The sign before, the dollar, the whole digits, the places and the sign after."""
    found = _PICTURE.fullmatch(picture.upper().replace("G", ",").replace("D", "."))
    if not found or (found[1] and found[5]) or len(picture) > types.MAX_DIGITS:
        raise SqlError(f"On DuckDB a number's format is like 'S$999,990.99'. '{picture}' needs the Spark engine.")
    before, dollar, whole, places, after = found.groups("")
    return before, dollar, whole, places, after


@function("try_to_number", "string text!")
def _try_to_number(text: Sql, picture: str) -> Sql:
    before, dollar, whole, places, after = _picture(picture)
    signs = {"": "", "S": "[+-]?", "MI": "-?"}
    # Groups are matched from the right. One that starts with 0 must be full, and one that starts with 9 may be short.
    groups, needed = "", False
    for group in whole.split(","):
        earlier = f"(?:{groups},){'' if needed else '?'}" if groups else ""
        groups = rf"{earlier}\d{{{len(group) if group[0] == '0' else 0},{len(group)}}}"
        needed |= group[0] == "0"
    point = rf"(?:\.\d{{0,{len(places)}}})?" if places else ""
    bare = expr(STRING, r"regexp_replace({}, '\s', '', 'g')", with_ascii_digits(text))
    fits = holds(
        "{} AND regexp_matches({}, '[0-9]')",
        matches(bare, f"{signs[before]}{re.escape(dollar)}{groups}{point}{signs[after]}"),
        bare,
    )
    number = expr(STRING, r"if(contains({0}, '-'), '-0', '0') || regexp_replace({0}, '[^\d.]', '', 'g')", bare)
    return when(fits, plain_try_cast(number, types.decimal(len(whole.replace(",", "") + places), len(places))))


@function("to_number", "string text!")
def _to_number(text: Sql, picture: str) -> Sql:
    number = _try_to_number(text, picture)
    stop = expr(STRING, "error({} || ' does not fit the format of to_number. try_to_number gives NULL.')", text)
    return when(holds("{} IS NOT NULL", text), expr(number.type, "coalesce({}, {})", number, stop))


@special("to_char to_varchar")
def _to_char(call: Call) -> Value:
    if call.values(2, 2)[0].type.is_number:
        raise SqlError(f"On DuckDB {call.name} writes dates only. For a number use format_number, or the Spark engine.")
    return call.result(write_timestamp(*call.arguments("timestamp text!")))

"""Functions of text."""

import re

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import INT, STRING
from workbench.sparksql.casts import cast
from workbench.sparksql.compare import alike
from workbench.sparksql.functions.numbers import rounded
from workbench.sparksql.functions.registry import Call, define, function, special, unless_null
from workbench.sparksql.tree import Literal, Sql, expr, holds, listed, literal, plain_cast, when
from workbench.sparksql.values import Value, derived

SPACE, NOTHING, ONE = literal(" "), literal(""), literal(1)

define("length len char_length character_length", "string -> int", "length({})")
define("octet_length", "string -> int", "strlen({})")
define("bit_length", "string -> int", "8 * strlen({})")
define("instr", "string string -> int", "instr({}, {})")
define("contains", "string string -> boolean", "contains({}, {})")
define("startswith", "string string -> boolean", "starts_with({}, {})")
define("endswith", "string string -> boolean", "ends_with({}, {})")
define("repeat", "string int -> string", "repeat({}, {})")
define("space", "int -> string", "repeat(' ', {})")
define("translate", "string string string -> string", "translate({}, {}, {})")
define("ascii", "string -> int", "CASE WHEN {0} = '' THEN 0 ELSE unicode({0}) END")
define("chr char", "bigint -> string", "CASE WHEN {0} < 0 THEN '' ELSE chr(CAST({0} % 256 AS INT)) END")
define("is_valid_utf8", "string -> boolean", "length({}) >= 0")
define("left", "string int -> string", "CASE WHEN {1} < 0 THEN left({0}, 0) ELSE left({0}, {1}) END")
define("right", "string int -> string", "CASE WHEN {1} < 0 THEN left({0}, 0) ELSE right({0}, {1}) END")
define(
    "find_in_set",
    "string string -> int",
    "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN coalesce(list_position(string_split({1}, ','), {0}), 0) END",
)
define(
    "split_part",
    "string string int -> string",
    "CASE WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL "
    "WHEN {2} = 0 THEN error('split_part counts from 1, not from 0.') "
    "WHEN {1} = '' THEN if(abs({2}) = 1, {0}, '') ELSE split_part({0}, {1}, {2}) END",
)
define(
    "substring_index",
    "string string int -> string",
    "CASE WHEN {1} = '' OR {2} = 0 THEN left({0}, 0) "
    "WHEN {2} > 0 THEN array_to_string(list_slice(string_split({0}, {1}), 1, {2}), {1}) "
    "WHEN {2} < 0 THEN array_to_string(list_slice(string_split({0}, {1}), {2}, -1), {1}) END",
)
define(
    "luhn_check",
    "string -> boolean",
    r"CASE WHEN regexp_full_match({0}, '\d+') THEN list_sum(list_transform(string_split(reverse({0}), ''), "
    "lambda digit, place: if(place % 2 = 1, ascii(digit) - 48, [0, 2, 4, 6, 8, 1, 3, 5, 7, 9][ascii(digit) - 47]))) "
    "% 10 = 0 WHEN {0} IS NOT NULL THEN FALSE END",
)


@function("upper ucase", "string")
def upper(text: Sql) -> Sql:
    spelt = text
    for letter in "ßﬀﬁﬂﬃﬄﬅﬆŉǰΐΰ":  # Java spells these out, where DuckDB keeps one character
        spelt = expr(STRING, "replace({}, {}, {})", spelt, letter, letter.upper())
    return expr(STRING, "upper({})", when(_is_ascii(text), text, spelt))


@function("lower lcase", "string")
def lower(text: Sql) -> Sql:
    spelt = expr(STRING, r"regexp_replace(replace({}, 'İ', 'i̇'), '(\pL)Σ(\PL|$)', '\1ς\2', 'g')", text)
    return expr(STRING, "lower({})", when(_is_ascii(text), text, spelt))


def _is_ascii(text: Sql) -> Sql:
    return holds("strlen({0}) = length({0})", text)


@function("initcap", "string")
def _initcap(text: Sql) -> Sql:
    word = Sql("word", type=STRING)
    first = upper(expr(STRING, "left({}, 1)", word))
    title = expr(STRING, "left({0}, 1) || lower(substr({0}, 2)) || substr({1}, 2)", first, word)
    words = expr(STRING, "list_transform(string_split({}, ' '), lambda word: {})", lower(text), title)
    return expr(STRING, "array_to_string({}, ' ')", words)


@special("trim ltrim rtrim btrim")
def _trim(call: Call) -> Value:
    # DuckDB would also take no-break spaces off. With two arguments, all but btrim take the characters first.
    given = call.arguments("string string?")
    text, characters = [*(given if call.name == "btrim" else reversed(given)), SPACE][:2]
    return call.result(expr(STRING, f"{call.name.removeprefix('b')}({{}}, {{}})", text, characters))


def _is_at_least(number: Sql, least: int) -> bool:
    return isinstance(number, Literal) and number.value is not None and number.value >= least


@function("substring substr", "string int int?")
def _substring(text: Sql, start: Sql, length: Sql | None = None) -> Sql:
    length = length or literal(2**31 - 1)
    if _is_at_least(start, 1) and _is_at_least(length, 0):
        return expr(STRING, "substr({}, {}, {})", text, start, length)
    template = "CAST(CASE WHEN {0} > 0 THEN {0} - 1 WHEN {0} < 0 THEN length({1}) + {0} ELSE 0 END AS BIGINT)"
    skipped = expr(INT, template, start, text)
    piece = expr(STRING, "substr({0}, greatest({1}, 0) + 1, greatest({2} + least({1}, 0), 0))", text, skipped, length)
    return unless_null(piece, start, length)


@function("overlay", "string string int int?")
def _overlay(text: Sql, new: Sql, start: Sql, length: Sql | None = None) -> Sql:
    covered = expr(INT, "CASE WHEN {0} < 0 THEN length({1}) ELSE {0} END", length or literal(-1), new)
    before = _substring(text, ONE, expr(INT, "{} - 1", start))
    return expr(STRING, "{} || {} || {}", before, new, _substring(text, expr(INT, "{} + {}", start, covered)))


@function("locate position", "string string int?")
def _locate(piece: Sql, text: Sql, start: Sql = ONE) -> Sql:
    template = (
        "CASE WHEN {2} IS NULL THEN 0 WHEN {0} IS NULL OR {1} IS NULL THEN NULL WHEN {2} < 1 THEN 0 "
        "WHEN {0} = '' THEN 1 ELSE coalesce(nullif(instr(substr({1}, {2}), {0}), 0) + {2} - 1, 0) END"
    )
    return plain_cast(expr(INT, template, piece, text, start), INT)


@function("replace", "string string string?")
def _replace(text: Sql, old: Sql, new: Sql = NOTHING) -> Sql:
    return expr(STRING, "replace({}, {}, {})", text, old, new)


@special("lpad rpad")
def _pad(call: Call) -> Value:
    text, width, filler = [*call.arguments("string int string?"), SPACE][:3]
    padded = expr(STRING, f"{call.name}({{}}, {{}}, {{}})", text, width, filler)
    cut = expr(STRING, "left({}, greatest({}, 0))", text, width)
    return call.result(unless_null(when(holds("{} < 0 OR {} = ''", width, filler), cut, padded), width, filler))


@function("reverse", "any")
def _reverse(value: Sql) -> Sql:
    if value.type.name == "array":
        return unless_null(expr(value.type, "list_reverse({})", value), value)
    text = cast(value, STRING)  # by code point, where DuckDB's reverse keeps accents on their letters
    return unless_null(expr(STRING, "array_to_string(list_reverse(string_split({}, '')), '')", text), text)


@special("concat")
def _concat(call: Call) -> Value:
    values = call.values(1)
    if all(value.type.name == "array" for value in values):
        parts = [value.sql for value in alike(values)]
        return derived(unless_null(expr(parts[0].type, "list_concat({})", listed(parts)), *parts), *values)
    values = [value.to(STRING) for value in values]
    if all(isinstance(value.constant, str) for value in values):  # so that a pattern can be written in pieces
        return Value(literal("".join(str(value.constant) for value in values)))
    return derived(listed((value.sql for value in values), " || ").as_type(STRING), *values, strict=True)


@special("concat_ws")
def _concat_ws(call: Call) -> Value:
    between, *values = (v.to(types.array_of(STRING) if v.type.name == "array" else STRING) for v in call.values(2))
    parts = [
        value.sql
        if value.type == STRING
        else expr(STRING, "CASE WHEN list_count({0}) > 0 THEN array_to_string({0}, {1}) END", value.sql, between.sql)
        for value in values
    ]
    return derived(expr(STRING, "concat_ws({}, {})", between.sql, listed(parts)), between, *values)


@function("elt", "int string...")
def _elt(position: Sql, *options: Sql) -> Sql:
    return expr(STRING, "CASE WHEN {0} > 0 THEN [{1}][{0}] END", position, listed(options))


@function("mask", "string")
def _mask(text: Sql) -> Sql:
    for pattern, mark in ((r"\p{Lu}", "X"), (r"\p{Ll}", "x"), (r"\p{Nd}", "n")):
        text = expr(STRING, "regexp_replace({}, {}, {}, 'g')", text, pattern, mark)
    return text


@function("levenshtein", "string string int?")
def _levenshtein(a: Sql, b: Sql, limit: Sql | None = None) -> Sql:
    # DuckDB counts bytes, so each distinct character of the pair is first given a one-byte stand-in.
    template = (
        "CASE WHEN strlen({0} || {1}) = length({0} || {1}) THEN levenshtein({0}, {1}) ELSE list_transform("
        "[array_to_string(list_distinct(string_split({0} || {1}, '')), '')], lambda used: CASE WHEN length(used) > 127 "
        "THEN error('levenshtein takes at most 127 different characters on DuckDB.') "
        "ELSE levenshtein(translate({0}, used, {2}), translate({1}, used, {2})) END)[1] END"
    )
    distance = plain_cast(expr(INT, template, a, b, "".join(map(chr, range(1, 128)))), INT)
    return distance if limit is None else expr(INT, "CASE WHEN {0} > {1} THEN -1 ELSE {0} END", distance, limit)


@function("soundex", "string")
def _soundex(text: Sql) -> Sql:
    letters = expr(STRING, "upper(regexp_replace({}, '[^A-Za-z]', 'A', 'g'))", text)
    codes = expr(STRING, "translate({}, 'BFPVCGJKQSXZDTLMNRAEIOUYHW', '11112222222233455600000077')", letters)
    codes = expr(STRING, "left({0}, 1) || replace(substr({0}, 2), '7', '')", codes)
    codes = expr(
        STRING, "regexp_replace({}, {}, {}, 'g')", codes, "(1)1+|(2)2+|(3)3+|(4)4+|(5)5+|(6)6+", r"\1\2\3\4\5\6"
    )
    coded = expr(STRING, "upper(left({}, 1)) || rpad(replace(substr({}, 2), '0', ''), 3, '0')", text, codes)
    return when(holds("regexp_matches({}, '^[A-Za-z]')", text), coded, text)


@function("format_number", "number int!")
def _format_number(number: Sql, places: int) -> Sql:
    if not 0 <= places <= 18:
        raise SqlError("format_number takes 0 to 18 decimal places on DuckDB.")
    if number.type.is_floating:
        template = "CASE WHEN isnan({0}) THEN 'NaN' ELSE replace(format({1}, {0}), 'inf', '∞') END"
        return expr(STRING, template, number, f"{{:,.{places}f}}")
    digits = cast(
        plain_cast(rounded(expr(number.type, "abs({})", number), places, even=True), types.decimal(38, places)), STRING
    )
    whole = expr(STRING, "format('{{:,}}', CAST(split_part({}, '.', 1) AS HUGEINT))", digits)
    return expr(STRING, r"if({} < 0, '-', '') || {} || regexp_extract({}, '\..*')", number, whole, digits)


@special("format_string printf")
def _format_string(call: Call) -> Value:
    call.expect(1, None)
    nodes, parts = iter(call.nodes[1:]), list[Sql]()
    for found in re.finditer(r"%([-0]?)(\d*)(?:\.(\d+))?(.?)|[^%]+", call.argument(call.nodes[0], "text!")):
        flag, width, places, letter = found.groups()
        if letter in (None, "%"):
            parts.append(literal(letter or found[0]))
            continue
        node = next(nodes, None)
        if node is None or letter not in ("s", "d", "f") or (places and letter != "f"):
            raise SqlError("On DuckDB format_string knows %s, %d and %.2f, with a width, and needs a value for each.")
        value = call.argument(node, {"s": "string", "d": "bigint", "f": "number"}[letter])
        if letter == "f":
            value = cast(value, types.decimal(38, int(places or 6)))
        text = expr(STRING, "coalesce({}, {})", cast(value, STRING), "null"[: int(places or 4)])
        gap = expr(
            STRING,
            "repeat({}, {} - length({}))",
            when(holds("{} IS NULL", value), SPACE, literal("0" if flag == "0" else " ")),
            int(width or 0),
            text,
        )
        zeros = r"CASE WHEN {0} LIKE '-%' THEN '-' || {1} || substr({0}, 2) ELSE {1} || {0} END"
        parts.append(expr(STRING, {"-": "{0} || {1}", "0": zeros, "": "{1} || {0}"}[flag], text, gap))
    return call.result(listed(parts or [NOTHING], " || ").as_type(STRING))

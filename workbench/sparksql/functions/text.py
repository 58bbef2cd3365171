"""Functions of text."""

from collections.abc import Callable
from functools import cache

from sqlglot import exp

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import INT, STRING
from workbench.sparksql.casts import cast
from workbench.sparksql.compare import alike
from workbench.sparksql.functions.registry import Call, define, function, special, unless_null
from workbench.sparksql.tree import (
    Literal,
    Sql,
    expr,
    holds,
    joined,
    listed,
    literal,
    matches,
    plain_cast,
    plain_try_cast,
    when,
)
from workbench.sparksql.values import Value, derived

SPACE, NOTHING, ONE = literal(" "), literal(""), literal(1)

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
    "luhn_check",
    "string -> boolean",
    r"CASE WHEN regexp_full_match({0}, '\d+') THEN list_sum(list_transform(string_split(reverse({0}), ''), "
    "lambda digit, place: if(place % 2 = 1, ascii(digit) - 48, [0, 2, 4, 6, 8, 1, 3, 5, 7, 9][ascii(digit) - 47]))) "
    "% 10 = 0 WHEN {0} IS NOT NULL THEN FALSE END",
)


@special("length len char_length character_length octet_length bit_length")
def _length(call: Call) -> Value:
    (value,) = call.values(1, 1)
    count = "octet_length" if value.type == types.BINARY else "strlen" if call.name[:3] in ("oct", "bit") else "length"
    value = value if value.type == types.BINARY else value.to(STRING)
    size = expr(INT, f"{'8 * ' * (call.name == 'bit_length')}{count}({{}})", value.sql)
    # A cast that cannot stop the query lets DuckDB work on a file's dictionary. Only a count of bits can be too large.
    return derived((plain_cast if call.name == "bit_length" else plain_try_cast)(size, INT), value, strict=True)


@cache
def _spellings(change: Callable[[str], str]) -> tuple[str, str]:
    """The letters for which DuckDB's upper is no use, such as ß, and what each becomes, between spaces."""
    letters = [
        c
        for c in map(chr, [*range(128, 0x2200), *range(0xFB00, 0xFB18)])
        if len(c.upper()) > 1 or change(c) != c.upper()
    ]
    return "".join(letters), " ".join(map(change, letters))


def _recased(letter: Sql, change: Callable[[str], str]) -> Sql:
    template = "coalesce(string_split({2}, ' ')[nullif(instr({1}, nullif({0}, '')), 0)], upper({0}))"
    return expr(STRING, template, letter, *_spellings(change))


@function("upper ucase", "string")
def upper(text: Sql) -> Sql:
    letter = _recased(Sql("letter", type=STRING), str.upper)
    spelt = expr(STRING, "array_to_string(list_transform(string_split({}, ''), lambda letter: {}), '')", text, letter)
    odd = holds("NOT {} AND regexp_matches({}, {})", _is_ascii(text), text, f"[{_spellings(str.upper)[0]}]")
    return when(odd, spelt, expr(STRING, "upper({})", text))


@function("lower lcase", "string")
def lower(text: Sql) -> Sql:
    spelt = expr(STRING, r"regexp_replace(replace({}, 'İ', 'i̇'), '(\pL)Σ(\PL|$)', '\1ς\2', 'g')", text)
    return expr(STRING, "lower({})", when(_is_ascii(text), text, spelt))


def _is_ascii(text: Sql) -> Sql:
    return holds("strlen({0}) = length({0})", text)


@function("initcap", "string")
def _initcap(text: Sql) -> Sql:
    word = Sql("word", type=STRING)
    rest = expr(STRING, "substr({}, if(starts_with({}, 'İ'), 3, 2))", lower(word), word)  # İ becomes two characters
    title = expr(STRING, "{} || {}", _recased(expr(STRING, "left({}, 1)", word), str.title), rest)
    words = expr(STRING, "list_transform(string_split({}, ' '), lambda word: {})", text, title)
    return expr(STRING, "array_to_string({}, ' ')", words)


@special("trim ltrim rtrim btrim")
def _trim(call: Call) -> Value:
    # DuckDB would also take no-break spaces off. With two arguments, all but btrim take the characters first.
    given = call.arguments("string string?")
    text, characters = [*(given if call.name == "btrim" else reversed(given)), SPACE][:2]
    trimmed = expr(STRING, f"{call.name.removeprefix('b')}({{}}, {{}})", text, characters)
    if characters == SPACE and not text.parts:  # trimming by a list of characters is slow, and seldom needed
        trimmed = when(holds("starts_with({0}, ' ') OR ends_with({0}, ' ')", text), trimmed, text)
    return call.result(trimmed)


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


@function("substring_index", "string string int")
def _substring_index(text: Sql, between: Sql, count: Sql) -> Sql:
    template = "list_slice(string_split({0}, {1}), if({2} > 0, 1, {2}), if({2} > 0, {2}, -1))"
    kept = joined(expr(types.array_of(STRING), template, text, between, count), between)
    nothing = holds("{} = '' OR {} = 0", between, count)
    return unless_null(when(nothing, expr(STRING, "left({}, 0)", text), kept), between, count)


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
    padded = expr(STRING, f"{call.name}({{}}, {{}}, {{}})", text, plain_cast(width, INT), filler)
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
    values = call.values(0) or [Value(NOTHING)]
    if all(value.type == types.BINARY for value in values):
        return derived(listed((value.sql for value in values), " || ").as_type(types.BINARY), *values, strict=True)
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
    if between.type != STRING:
        raise SqlError("concat_ws takes the separator first, as in concat_ws(', ', tags).")
    parts = [value.sql if value.type == STRING else joined(value.sql, between.sql) for value in values]
    found = expr(STRING, template := "concat_ws({}, {})", between.sql, listed(parts))
    return derived(found.on_spark(template, between.sql, listed(value.sql for value in values)), between, *values)


@function("elt", "int string...")
def _elt(position: Sql, *options: Sql) -> Sql:
    return expr(STRING, "CASE WHEN {0} > 0 THEN [{1}][{0}] END", position, listed(options))


@special("mask")
def _mask(call: Call) -> Value:
    call.expect(1, 5)
    text = call.argument(call.nodes[0], "string")
    marks = [None if isinstance(node, exp.Null) else call.argument(node, "text!") for node in call.nodes[1:]]
    if any(mark is not None and len(mark) != 1 for mark in marks):
        raise SqlError("mask takes one character, or NULL, for each of capitals, small letters, digits and the rest.")
    letter = Sql("letter", type=STRING)
    *shown, other = (letter if mark is None else literal(mark) for mark in marks + ["X", "x", "n", None][len(marks) :])
    for kind, mark in zip(("Lu", "Ll", "Nd"), shown, strict=True):
        other = when(matches(letter, rf"\p{{{kind}}}"), mark, other)
    letters = expr(STRING, "list_transform(regexp_extract_all({}, '(?s).'), lambda letter: {})", text, other)
    return call.result(unless_null(expr(STRING, "coalesce(array_to_string({}, ''), '')", letters), text))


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

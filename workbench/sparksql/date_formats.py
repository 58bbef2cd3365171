"""Spark's date patterns, such as dd/MM/yyyy, for reading and for writing."""

import re
from dataclasses import dataclass
from itertools import groupby

from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, STRING, TIMESTAMP, TIMESTAMP_TZ
from workbench.sparksql.tree import Sql, expr, first_of, holds, listed, literal, matches, not_null, plain_cast, when

_MONTHS = "january february march april may june july august september october november december".split()
SHORT_MONTHS = f"(?i:{'|'.join(month[:3] for month in _MONTHS)})"
LONG_MONTHS = f"(?i:{'|'.join(_MONTHS)})"
_ONE_OR_TWO, _TWO = r"\d\d?", r"\d\d"
_PIECE = re.compile(r"(?s)'((?:[^']|'')*)'|([A-Za-z])\2*|.")

# For each run of letters: the text that it accepts, and the code for strptime and strftime.
_FIELDS = {
    "yyyy": (r"\d{4}", "%Y"), "yyy": (r"\d{3,4}", "%Y"), "yy": (_TWO, "%y"), "y": (r"\d{1,4}", "%Y"),
    "M": (_ONE_OR_TWO, "%-m"), "MM": (_TWO, "%m"), "MMM": (SHORT_MONTHS, "%b"), "MMMM": (LONG_MONTHS, "%B"),
    "d": (_ONE_OR_TWO, "%-d"), "dd": (_TWO, "%d"), "D": (r"\d{1,3}", "%-j"), "DDD": (r"\d{3}", "%j"),
    "H": (_ONE_OR_TWO, "%-H"), "HH": (_TWO, "%H"), "h": (_ONE_OR_TWO, "%-I"), "hh": (_TWO, "%I"),
    "m": (_ONE_OR_TWO, "%-M"), "mm": (_TWO, "%M"), "s": (_ONE_OR_TWO, "%-S"), "ss": (_TWO, "%S"),
    "a": ("(?i:am|pm)", "%p"),
}  # fmt: skip
_OFFSET = r"[+-]((0\d|1[0-7]){0}[0-5]\d|18{0}00)"
_OFFSETS = {
    "X": rf"(Z|[+-](0\d|1[0-8])|{_OFFSET.format('')})", "XX": f"(Z|{_OFFSET.format('')})", "Z": _OFFSET.format(""),
    "XXX": f"(Z|{_OFFSET.format(':')})", "xx": _OFFSET.format(""), "xxx": _OFFSET.format(":"),
}  # fmt: skip
_WRITTEN_ONLY = {
    "E": "%a", "EE": "%a", "EEE": "%a", "EEEE": "%A", "L": "%-m", "LL": "%m", "LLL": "%b", "LLLL": "%B",
}  # fmt: skip
# Written as a number, with zeros up to the count of letters.
_NUMBERS = {
    "y": "year({0})", "yyy": "year({0})", "Q": "quarter({0})", "QQ": "quarter({0})", "q": "quarter({0})",
    "k": "(hour({0}) + 23) % 24 + 1", "kk": "(hour({0}) + 23) % 24 + 1", "K": "hour({0}) % 12", "KK": "hour({0}) % 12",
}  # fmt: skip
_MISTAKES = {"Y": "yyyy", "DD": "dd", "%": "letters, as in dd/MM/yyyy"}


@dataclass(frozen=True)
class Format:
    shape: str
    codes: str
    letters: frozenset[str]


def _pieces(pattern: str) -> list[tuple[bool, str]]:
    """Runs of pattern letters (True), and literal text."""
    pieces = []
    for found in _PIECE.finditer(pattern):
        if found[0] in ("'", "[", "]", "{", "}", "#", "%"):
            raise _unknown(pattern, found[0])
        quoted = found[1]
        pieces.append((bool(found[2]), found[0] if quoted is None else quoted.replace("''", "'") or "'"))
    return pieces


def _unknown(pattern: str, letters: str) -> SqlError:
    meant = _MISTAKES.get(letters) or _MISTAKES.get(letters[0])
    remedy = f"Use {meant}." if meant else "Use the letters y, M, d, H, h, m, s, S, a and X, or the Spark engine."
    return SqlError(f"{letters} in the date pattern '{pattern}' is not supported. {remedy}")


def compiled(pattern: str) -> Format:
    shape, codes, letters = "", "", set()
    after_digits = False
    for is_field, text in _pieces(pattern):
        digits = is_field and (text[0] == "S" or (text in _FIELDS and _FIELDS[text][0].startswith("\\d")))
        if after_digits and digits and (len(text) == 1 or text[0] == "S"):
            raise SqlError(
                f"Spark cannot tell where {text} starts in the date pattern '{pattern}'. "
                "Right after another number, use a fixed width such as MM or dd."
            )
        after_digits = digits
        if not is_field:
            piece = f"(?i:{re.escape(text)})".replace("\\ ", " "), text.replace("%", "%%")
        elif text in _FIELDS:
            piece = _FIELDS[text]
        elif text in _OFFSETS:
            piece = _OFFSETS[text], "%z"
        elif text[0] == "S" and len(text) <= 9:
            piece = rf"\d{{1,{len(text)}}}", "%f"
        else:
            raise _unknown(pattern, text)
        shape, codes = shape + piece[0], codes + piece[1]
        letters |= {text} if is_field else set()
    return Format(shape, codes, frozenset(letters))


def _variants(pattern: str) -> list[str]:
    """The pattern with and without each of its [optional] sections."""
    optional = re.search(r"\[([^\[\]]*)\]", pattern)
    if not optional or pattern.count("[") > 5:
        return [pattern]
    before, after = pattern[: optional.start()], pattern[optional.end() :]
    return list(dict.fromkeys(_variants(before + optional[1] + after) + _variants(before + after)))


def read_timestamp(text: Sql, pattern: str) -> Sql:
    """NULL where the text does not fit the pattern exactly, or names a day that does not exist."""
    result = first_of(_read(text, compiled(variant)) for variant in _variants(pattern))
    assert result is not None
    return result


def _read(text: Sql, form: Format) -> Sql:
    source, codes = text, form.codes
    if "%z" in codes:
        source = expr(STRING, "regexp_replace({}, 'Z$', '+00:00')", source)
    if any(letters.startswith("S" * 7) for letters in form.letters):  # Spark cuts nanoseconds off; DuckDB rounds
        source = expr(STRING, r"regexp_replace({}, '([.,:]\d{{6}})\d+', '\1')", source)
    if form.letters & {"H", "HH"} and "a" in form.letters:
        raise SqlError("In a date pattern, H counts to 23 and needs no a. Write hh with a, or HH without.")
    if "%y" not in codes.lower():
        source, codes = expr(STRING, "'1970 ' || {}", source), "%Y " + codes
    if form.letters & {"h", "hh"} and "a" not in form.letters:
        source, codes = expr(STRING, "{} || ' AM'", source), codes + " %p"
    moment = plain_cast(expr(TIMESTAMP_TZ, "try_strptime({}, {})", source, codes), TIMESTAMP)
    if "yy" in form.letters:  # Spark's two-digit years are all in this century
        moment = expr(TIMESTAMP, "{0} + to_years(if(year({0}) < 2000, 100, 0))", moment)
    return when(matches(text, form.shape), moment)


def write_timestamp(moment: Sql, pattern: str) -> Sql:
    def part(text: str) -> Sql:
        if text[0] == "S" and len(text) <= 9:
            return expr(STRING, "rpad(strftime({}, '%f'), {}, '0')", moment, len(text))
        if text in _NUMBERS:
            return expr(STRING, "printf({}, {})", f"%0{len(text)}d", expr(BIGINT, _NUMBERS[text], moment))
        if text == "QQQ":
            return expr(STRING, "'Q' || quarter({})", moment)
        if text in _OFFSETS and text != "X":
            return _written_offset(moment, text)
        raise _unknown(pattern, text)

    def code(is_field: bool, text: str) -> str | Sql:
        if not is_field:
            return text.replace("%", "%%")
        return _WRITTEN_ONLY.get(text) or (_FIELDS[text][1] if text in _FIELDS and text not in _NUMBERS else part(text))

    parts: list[Sql] = []
    for plain, run in groupby((code(*piece) for piece in _pieces(pattern)), key=lambda piece: isinstance(piece, str)):
        if plain:  # one strftime for each run, since it is slow
            parts.append(expr(STRING, "strftime({}, {})", moment, "".join(map(str, run))))
        else:
            parts += [piece for piece in run if isinstance(piece, Sql)]
    return listed(parts or [when(not_null(moment), literal(""))], " || ").as_type(STRING)


def _written_offset(moment: Sql, letters: str) -> Sql:
    minutes = expr(BIGINT, "(epoch_us({}) - epoch_us({})) // 60000000", moment, plain_cast(moment, TIMESTAMP_TZ))
    form = "%s%02d:%02d" if len(letters) == 3 else "%s%02d%02d"
    text = expr(STRING, "printf({1}, if({0} < 0, '-', '+'), abs({0}) // 60, abs({0}) % 60)", minutes, form)
    return when(holds("{} = 0", minutes), literal("Z"), text) if letters[0] == "X" else text

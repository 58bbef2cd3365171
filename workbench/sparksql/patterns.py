"""Java's regular expressions, which Spark uses, as RE2's, which DuckDB uses. What cannot mean the same is refused."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from workbench.core.errors import SqlError

Ranges = list[tuple[int, int]]
_LAST = 0x10FFFF
_LINE_END = r"\r\n|[\n\r\x{85}\x{2028}\x{2029}]"
_CONTROLS = {"t": 9, "n": 10, "r": 13, "f": 12, "a": 7, "e": 27}
_PUNCTUATION = "!/:@[`{~"
# Each pair of characters is a range.
_SETS = {
    "d": "09",
    "w": "09AZ__az",
    "s": "\t\r  ",
    "h": "\t\t  \xa0\xa0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000",
    "v": "\n\r\x85\x85\u2028\u2029",
}
_NAMED_SETS = {
    "Lower": "az", "Upper": "AZ", "ASCII": "\0\x7f", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz",
    "Punct": _PUNCTUATION, "Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Cntrl": "\0\x1f\x7f\x7f",
    "XDigit": "09AFaf", "Space": _SETS["s"],
}  # fmt: skip
_UNICODE_CLASS = re.compile(
    r"(?:Is)?(L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cf])|"
    r"Is(Latin|Greek|Cyrillic|Arabic|Hebrew|Han|Hiragana|Katakana|Hangul|Thai|Devanagari)"
)
_REPEAT = re.compile(r"([*+?]|\{(\d+)(?:,(\d*))?\})([?+]?)")
_CODE = re.compile(r"x\{([0-9a-fA-F]+)\}|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|0([0-3][0-7]{2}|[0-7]{1,2})")


@dataclass(frozen=True)
class Pattern:
    re2: str
    groups: tuple[int, ...]
    """RE2's number for each of the pattern's groups, the whole match first."""
    line_ends: tuple[int, ...]
    """Groups that hold a final line break. Java's `$` stops before one, where RE2 has to take it in."""
    ends_inside_group: bool
    matches_nothing: bool
    """Whether it can match zero characters, where the two differ on how to go on searching."""


@dataclass
class _Set:
    ranges: Ranges = field(default_factory=list)
    classes: str = ""
    negated: bool = False

    def listed(self) -> Ranges:
        if self.classes:
            raise _refused("a Unicode class inside a nested or intersected set")
        return _inverted(self.ranges) if self.negated else self.ranges

    def __str__(self) -> str:
        if not self.ranges and not self.classes:
            return str(_Set([(0, _LAST)], negated=not self.negated))
        spans = (_written(low) if low == high else f"{_written(low)}-{_written(high)}" for low, high in self.ranges)
        return f"[{'^' * self.negated}{''.join(spans)}{self.classes}]"


def _written(code: int) -> str:
    return chr(code) if code < 128 and chr(code).isalnum() else rf"\x{{{code:x}}}"


def _pairs(text: str) -> Ranges:
    return [(ord(low), ord(high)) for low, high in zip(text[::2], text[1::2], strict=True)]


def _inverted(ranges: Ranges) -> Ranges:
    gaps, start = [], 0
    for low, high in sorted(ranges):
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return [*gaps, (start, _LAST)] if start <= _LAST else gaps


def _overlap(a: Ranges, b: Ranges) -> Ranges:
    return _inverted(_inverted(a) + _inverted(b))


def _refused(what: str) -> SqlError:
    return SqlError(
        f"The pattern uses {what}, which DuckDB cannot match as Spark does. "
        "Combine simpler patterns with AND and NOT, or use the Spark engine."
    )


def _invalid(why: str) -> SqlError:
    return SqlError(f"The pattern is not valid: {why}.")


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.flags: set[str] = set()
        self.groups, self.line_ends = [0], list[int]()
        self.depth, self.ends_inside_group = 0, False

    def take(self, *options: str) -> str:
        found = next((option for option in options if self.text.startswith(option, self.at)), "")
        self.at += len(found)
        return found

    def match(self, shape: str | re.Pattern[str]) -> re.Match[str] | None:
        found = re.compile(shape).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found

    def next_group(self) -> int:
        return len(self.groups) + len(self.line_ends)

    def options(self) -> tuple[str, int]:
        """RE2's text, and the fewest characters that it can match."""
        found = [self.sequence()]
        while self.take("|"):
            found.append(self.sequence())
        return "|".join(text for text, _ in found), min(least for _, least in found)

    def sequence(self) -> tuple[str, int]:
        out, least, ends = "", 0, len(self.line_ends)
        while self.at < len(self.text) and self.text[self.at] not in "|)":
            ended = len(self.line_ends) > ends
            text, size = self.atom()
            if repeat := self.match(_REPEAT):
                if repeat[4] == "+":
                    raise _refused(f"the possessive {repeat[0]}")
                if max(int(repeat[2] or 0), int(repeat[3] or 0)) > 1000:
                    raise _refused("a count above 1000 (length() does that job)")
                text, size = f"(?:{text}){repeat[0]}", size * (int(repeat[2]) if repeat[2] else repeat[1] == "+")
            if ended and text:
                raise _refused("more after $")
            out, least = out + text, least + size
        return out, least

    def atom(self) -> tuple[str, int]:
        if self.take("("):
            return self.group()
        if self.take("^", r"\A"):
            return "^", 0
        if self.take("$", r"\Z"):
            self.line_ends.append(self.next_group())
            self.ends_inside_group |= self.depth > 0
            return rf"({_LINE_END})??\z", 0
        if edge := self.take(r"\z", r"\b", r"\B"):
            return edge, 0
        if self.take(r"\R"):
            return rf"(?:\r\n|{_Set(_pairs(_SETS['v']))})", 1
        if self.take("."):
            return "(?s:.)" if "s" in self.flags else r"[^\n\r\x{85}\x{2028}\x{2029}]", 1
        if quoted := self.match(r"(?s)\\Q(.*?)(?:\\E|\Z)"):
            return "".join(self.cased(_Set([(ord(c), ord(c))])) for c in quoted[1]), len(quoted[1])
        if sign := self.take("*", "+", "?", "{"):
            raise _invalid(f"{sign} has nothing to repeat; write \\\\{sign} for the sign itself")
        return self.cased(self.bracket() if self.take("[") else self.character()), 1

    def group(self) -> tuple[str, int]:
        if self.take("?=", "?!", "?<=", "?<!"):
            raise _refused("a lookahead or a lookbehind")
        if self.take("?>"):
            raise _refused("an atomic group")
        outer, captures = set(self.flags), False
        if switches := self.match(r"\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])"):
            if unknown := set(switches[1]) - set("isu"):
                raise _refused(f"the flag (?{unknown.pop()})")
            self.flags = (self.flags | set(switches[1])) - set(switches[2] or "")
            if switches[3] == ")":
                return "", 0
        else:
            self.match(r"\?<[a-zA-Z][a-zA-Z0-9]*>")
            self.groups.append(self.next_group())
            captures = True
        self.depth += captures
        text, least = self.options()
        self.depth -= captures
        if not self.take(")"):
            raise _invalid("a ( is not closed")
        self.flags = outer
        return f"({'' if captures else '?:'}{text})", least

    def cased(self, chars: _Set) -> str:
        """Java's (?i) folds only ASCII letters, unless (?u) is on too."""
        if self.flags >= {"i", "u"} or ("i" in self.flags and chars.classes):
            return f"(?i:{chars})"
        if "i" in self.flags:
            upper = [(low + 32, high + 32) for low, high in _overlap(chars.ranges, _pairs("AZ"))]
            lower = [(low - 32, high - 32) for low, high in _overlap(chars.ranges, _pairs("az"))]
            chars = _Set(chars.ranges + upper + lower, negated=chars.negated)
        single = len(chars.ranges) == 1 and len(set(chars.ranges[0])) == 1 and not (chars.negated or chars.classes)
        return _written(chars.ranges[0][0]) if single else str(chars)

    def bracket(self) -> _Set:
        negated, start = bool(self.take("^")), self.at
        found, limit = _Set(), None
        while self.at == start or not self.take("]"):
            if self.at >= len(self.text):
                raise _invalid("a [ is not closed")
            if self.take("&&"):
                found, limit = _Set(), found.listed() if limit is None else _overlap(limit, found.listed())
            elif self.take("["):
                found.ranges += self.bracket().listed()
            else:
                member = self.member()
                found.ranges += member.ranges
                found.classes += member.classes
        return _Set(found.ranges if limit is None else _overlap(limit, found.listed()), found.classes, negated)

    def member(self) -> _Set:
        first = self.character()
        single = len(first.ranges) == 1 and first.ranges[0][0] == first.ranges[0][1]
        if not single or not self.match(r"-(?=[^\[\]])"):
            return first
        last = self.character().ranges
        if len(last) != 1 or last[0][0] != last[0][1] or last[0][0] < first.ranges[0][0]:
            raise _invalid("a range in [ ] runs backwards; put a plain - last")
        return _Set([(first.ranges[0][0], last[0][0])])

    def character(self) -> _Set:
        escaped = self.take("\\")
        if escaped and (code := self.match(_CODE)):
            number = int(code[4], 8) if code[4] else int(code[1] or code[2] or code[3], 16)
            if 0xD800 <= number <= 0xDFFF or number > _LAST:
                raise _refused("half of a surrogate pair")
            return _Set([(number, number)])
        if escaped and (named := self.match(r"([pP])(?:\{([^}]*)\}|(\w))")):
            return _named_set(named[2] or named[3] or "", negated=named[1] == "P")
        if self.at >= len(self.text):
            raise _invalid("it ends with a backslash")
        char, self.at = self.text[self.at], self.at + 1
        if not escaped or not (char.isascii() and char.isalnum()):
            return _Set([(ord(char), ord(char))])
        if char.lower() in _SETS:
            ranges = _pairs(_SETS[char.lower()])
            return _Set(_inverted(ranges) if char.isupper() else ranges)
        if char in _CONTROLS:
            return _Set([(_CONTROLS[char], _CONTROLS[char])])
        raise _refused("a backreference" if char.isdigit() or char == "k" else f"\\{char}")


def _named_set(name: str, *, negated: bool) -> _Set:
    if name in _NAMED_SETS:
        ranges = _pairs(_NAMED_SETS[name])
        return _Set(_inverted(ranges) if negated else ranges)
    if known := _UNICODE_CLASS.fullmatch("L" if name == "IsLetter" else name):
        return _Set(classes=rf"\{'P' if negated else 'p'}{{{known[1] or known[2]}}}")
    raise _refused(rf"\p{{{name}}}")


def _finish(reader: _Reader, text: str, least: int) -> Pattern:
    if reader.at < len(reader.text):
        raise _invalid("a ) has no (")
    return Pattern(text, tuple(reader.groups), tuple(reader.line_ends), reader.ends_inside_group, least == 0)


def translate(java: str) -> Pattern:
    reader = _Reader(java)
    return _finish(reader, *reader.options())


def requirements(java: str) -> list[tuple[str, bool]]:
    """RE2 patterns that must (True) or must not be found. Lookaheads at the very start become patterns of their own."""
    reader = _Reader(java)
    start = reader.match(r"(?:\(\?([isu]+)\))?\^(?=\(\?[=!])")
    if not start:
        return [(translate(java).re2, True)]
    reader.flags = set(start[1] or "")
    found = []
    while kind := reader.take("(?=", "(?!"):
        found.append((f"^(?:{reader.options()[0]})", kind == "(?="))
        if not reader.take(")"):
            raise _invalid("a ( is not closed")
    rest = reader.sequence()
    if reader.take("|"):
        raise _refused("a lookahead in one of several alternatives")
    return [*found, ("^" + _finish(reader, *rest).re2, True)]

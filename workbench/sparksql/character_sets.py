"""The sets of characters in a regular expression."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from workbench.core.errors import SqlError

Ranges = list[tuple[int, int]]
LAST = 0x10FFFF
_PUNCTUATION = "!/:@[`{~"
# Each pair of characters is a range.
SETS = {
    "d": "09",
    "w": "09AZ__az",
    "s": "\t\r  ",
    "h": "\t\t  \xa0\xa0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000",
    "v": "\n\r\x85\x85\u2028\u2029",
}
_NAMED_SETS = {
    "Lower": "az", "Upper": "AZ", "ASCII": "\0\x7f", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz",
    "Punct": _PUNCTUATION, "Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Cntrl": "\0\x1f\x7f\x7f",
    "XDigit": "09AFaf", "Space": SETS["s"],
}  # fmt: skip
_UNICODE_CLASS = re.compile(
    r"(?:Is)?(L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cf])|"
    r"Is(Latin|Greek|Cyrillic|Arabic|Hebrew|Han|Hiragana|Katakana|Hangul|Thai|Devanagari)"
)


@dataclass
class Characters:
    ranges: Ranges = field(default_factory=list)
    classes: str = ""
    negated: bool = False

    def listed(self) -> Ranges:
        if self.classes:
            raise refused("a Unicode class inside a nested or intersected set")
        return inverted(self.ranges) if self.negated else self.ranges

    def __str__(self) -> str:
        if not self.ranges and not self.classes:
            return str(Characters([(0, LAST)], negated=not self.negated))
        spans = (written(low) if low == high else f"{written(low)}-{written(high)}" for low, high in self.ranges)
        return f"[{'^' * self.negated}{''.join(spans)}{self.classes}]"


def written(code: int) -> str:
    return chr(code) if code < 128 and chr(code).isalnum() else rf"\x{{{code:x}}}"


def pairs(text: str) -> Ranges:
    return [(ord(low), ord(high)) for low, high in zip(text[::2], text[1::2], strict=True)]


def inverted(ranges: Ranges) -> Ranges:
    gaps, start = [], 0
    for low, high in sorted(ranges):
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return [*gaps, (start, LAST)] if start <= LAST else gaps


def overlap(a: Ranges, b: Ranges) -> Ranges:
    return inverted(inverted(a) + inverted(b))


def refused(what: str) -> SqlError:
    return SqlError(
        f"The pattern uses {what}, which DuckDB cannot match as Spark does. "
        "Combine simpler patterns with AND and NOT, or use the Spark engine."
    )


def named_set(name: str, *, negated: bool) -> Characters:
    if name in _NAMED_SETS:
        ranges = pairs(_NAMED_SETS[name])
        return Characters(inverted(ranges) if negated else ranges)
    if known := _UNICODE_CLASS.fullmatch("L" if name == "IsLetter" else name):
        return Characters(classes=rf"\{'P' if negated else 'p'}{{{known[1] or known[2]}}}")
    raise refused(rf"\p{{{name}}}")

"""Java's regular expressions, which Spark uses, as RE2's, which DuckDB uses. What cannot mean the same is refused."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from workbench.core.errors import SqlError
from workbench.sparksql.character_sets import (
    LAST,
    SETS,
    Characters,
    inverted,
    named_set,
    overlap,
    pairs,
    refused,
    written,
)

_END = r"(\r\n|[\n\r\x{85}\x{2028}\x{2029}])??\z"
_NOT_AT_END = r"[^\n\r\x{85}\x{2028}\x{2029}]|(?:\r\n|[\n\x{85}\x{2028}\x{2029}])(?s:.)|\r[^\n]"
MARK = "\uffff"
"""Stands twice at each edge of a word, where Java's \\b would match. RE2's own \\b takes é for the end of one."""
WORD = r"(?:[\pL\p{Nd}]\p{Mn}*|_)+"
_CONTROLS = {"t": 9, "n": 10, "r": 13, "f": 12, "a": 7, "e": 27}
_REPEAT = re.compile(r"([*+?]|\{(\d+)(?:,(\d*))?\})([?+]?)")
_CODE = re.compile(r"x\{([0-9a-fA-F]+)\}|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|0([0-3][0-7]{2}|[0-7]{1,2})")


@dataclass(frozen=True)
class Pattern:
    re2: str
    groups: tuple[int, ...]
    """RE2's number for each of the pattern's groups, the whole match first."""
    line_ends: tuple[int, ...]
    """Groups that hold what follows the match. Java's `$` and lookaheads stop before it; RE2 has to take it in."""
    leads: tuple[int, ...]
    """Likewise, groups that hold what comes before the match."""
    ends_inside_group: bool
    matches_nothing: bool
    """Whether it can match zero characters, where the two differ on how to go on searching."""
    splits_line_end: bool
    """Whether it could take the \\r of a final \\r\\n and leave the \\n to `$`, which Java does not allow."""
    marked: str = ""
    """If it uses \\b: the same pattern, for text whose words have MARKs round them."""


@dataclass(frozen=True)
class _Piece:
    text: str
    least: int = 0
    """The fewest characters that it can match."""
    fixed: bool = True


def _in_a_row(pieces: list[_Piece]) -> _Piece:
    return _Piece("".join(p.text for p in pieces), sum(p.least for p in pieces), all(p.fixed for p in pieces))


def _invalid(why: str) -> SqlError:
    return SqlError(f"The pattern is not valid: {why}.")


class _Reader:
    """If only the first match counts (`once`), what a lookaround at either edge sees can be matched as well."""

    def __init__(self, text: str, *, once: bool, marked: bool = False) -> None:
        self.text, self.at, self.once = text, 0, once
        self.marks = f"{MARK}*" if marked else ""
        self.flags: set[str] = set()
        self.groups, self.line_ends, self.leads = [0], list[int](), list[int]()
        self.count, self.looks, self.takes_return = 0, 0, False
        self.depth, self.ends_inside_group = 0, False
        self.asides: list[tuple[str, bool]] | None = None
        """If a yes or no is all that is asked: lookaheads at a known place, as patterns of their own."""

    def take(self, *options: str) -> str:
        found = next((option for option in options if self.text.startswith(option, self.at)), "")
        self.at += len(found)
        return found

    def match(self, shape: str | re.Pattern[str]) -> re.Match[str] | None:
        found = re.compile(shape).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found

    def next_group(self, kind: list[int]) -> None:
        self.count += 1
        kind.append(self.count)
        self.ends_inside_group |= kind is self.line_ends and self.depth > 0

    def options(self, *, top: bool = False) -> _Piece:
        found = [self.sequence(top)]
        while self.take("|"):
            found.append(self.sequence(top))
        if top and self.asides and len(found) > 1:
            raise refused("a lookahead in one of several alternatives")
        return _Piece(
            "|".join(piece.text for piece in found),
            min(piece.least for piece in found),
            all(piece.fixed and piece.least == found[0].least for piece in found),
        )

    def sequence(self, top: bool) -> _Piece:
        pieces: list[_Piece] = []
        ends, at_edge = len(self.line_ends), top and self.once
        while self.at < len(self.text) and self.text[self.at] not in "|)":
            ended = len(self.line_ends) > ends
            anchored = at_edge and pieces and pieces[0].text == "^"
            if anchored and self.aside(pieces):
                continue
            kind = self.take("(?<=", "(?<!") if at_edge and not pieces else ""
            piece = self.look(kind) if kind else self.repeated()
            if ended and piece.text and (not piece.text.endswith(_END) or piece.least or self.looks):
                raise refused("more after $ or after a lookahead")
            pieces += [piece] if piece.text else []
        return _in_a_row(pieces)

    def aside(self, before: list[_Piece]) -> bool:
        if self.asides is None or not self.text.startswith(("(?=", "(?!"), self.at):
            return False
        if not (start := _in_a_row(before)).fixed or start.least > 1000:
            return False
        wanted = self.take("(?=", "(?!") == "(?="
        self.asides.append((f"^(?s:.){{{start.least}}}(?:{self.enclosed(keep_ends=False).text})", wanted))
        return True

    def enclosed(self, *, keep_ends: bool = True) -> _Piece:
        flags, ends = set(self.flags), len(self.line_ends)
        piece = self.options()
        if not self.take(")"):
            raise _invalid("a ( is not closed")
        self.flags = flags
        if not keep_ends:
            del self.line_ends[ends:]
        return piece

    def look(self, kind: str) -> _Piece:
        behind = "<" in kind
        self.next_group(self.leads if behind else self.line_ends)
        self.looks += 1
        if kind == "(?!" and self.take("$)"):
            return _Piece(f"({_NOT_AT_END})")
        if kind[-1] == "=":
            looks, piece = self.looks, self.enclosed(keep_ends=False)
            if behind and (not piece.fixed or self.looks > looks):
                raise refused("a lookbehind of varying length")
            return _Piece(f"({piece.text})")
        if not self.match(r"(?=(\[[^\[\]]+\]|\\[pP]\{\w+\}|\\[^bBAzZRQ]|[^\\.^$()|\[])\))"):
            raise refused("a negative lookahead or lookbehind of more than one character")
        chars = self.bracket() if self.take("[") else self.character()
        self.take(")")
        edge = "^" if behind else r"\z"
        return _Piece(f"({edge}|{self.cased(replace(chars, negated=not chars.negated))})")

    def repeated(self) -> _Piece:
        looks = self.looks
        piece = self.atom()
        if not (repeat := self.match(_REPEAT)):
            return piece
        if repeat[4] == "+":
            raise refused(f"the possessive {repeat[0]}")
        if self.looks > looks:
            raise refused("a repeated lookahead")
        if max(int(repeat[2] or 0), int(repeat[3] or 0)) > 1000:
            raise refused("a count above 1000 (length() does that job)")
        least = piece.least * (int(repeat[2]) if repeat[2] else repeat[1] == "+")
        fixed = piece.fixed and bool(repeat[2]) and repeat[3] is None
        return replace(piece, text=f"(?:{piece.text}){repeat[0]}", least=least, fixed=fixed)

    def atom(self) -> _Piece:
        if self.once and (kind := self.take("(?=", "(?!")):
            return self.look(kind)
        if self.take("("):
            return self.group()
        if self.take("^", r"\A"):
            return _Piece("^")
        if self.take("$", r"\Z"):
            self.next_group(self.line_ends)
            return _Piece(self.marks + _END, fixed=False)
        if self.take(r"\z"):
            return _Piece(self.marks + r"\z")
        if edge := self.take(r"\b", r"\B"):
            return _Piece(MARK if self.marks else edge)
        if self.take(r"\R"):
            return _Piece(rf"{self.marks}(?:\r\n|{Characters(pairs(SETS['v']))})", 1, fixed=False)
        if self.take("."):
            breaks = "" if "s" in self.flags else "\n\n\r\r\x85\x85\u2028\u2029"
            return self.one_of(Characters(pairs(breaks), negated=True))
        if quoted := self.match(r"(?s)\\Q(.*?)(?:\\E|\Z)"):
            return _in_a_row([self.one_of(Characters([(ord(c), ord(c))])) for c in quoted[1]])
        if sign := self.take("*", "+", "?", "{"):
            raise _invalid(f"{sign} has nothing to repeat; write \\\\{sign} for the sign itself")
        return self.one_of(self.bracket() if self.take("[") else self.character())

    def one_of(self, chars: Characters) -> _Piece:
        self.takes_return |= bool(chars.classes) or bool(overlap(chars.ranges, [(13, 13)])) != chars.negated
        if self.marks:
            mark = pairs(MARK * 2)
            chars = replace(
                chars, ranges=chars.ranges + mark if chars.negated else overlap(chars.ranges, inverted(mark))
            )
        return _Piece(self.marks + self.cased(chars), 1)

    def group(self) -> _Piece:
        if self.take("?=", "?!", "?<=", "?<!"):
            raise refused("a lookahead or a lookbehind")
        if self.take("?>"):
            raise refused("an atomic group")
        outer, captures = set(self.flags), False
        if switches := self.match(r"\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])"):
            if unknown := set(switches[1]) - set("isu"):
                raise refused(f"the flag (?{unknown.pop()})")
            self.flags = (self.flags | set(switches[1])) - set(switches[2] or "")
            if switches[3] == ")":
                return _Piece("")
        else:
            self.match(r"\?<[a-zA-Z][a-zA-Z0-9]*>")
            self.next_group(self.groups)
            captures = True
        self.depth += captures
        piece = self.enclosed()
        self.depth -= captures
        self.flags = outer
        return replace(piece, text=f"({'' if captures else '?:'}{piece.text})")

    def cased(self, chars: Characters) -> str:
        """Java's (?i) folds only ASCII letters, unless (?u) is on too."""
        if self.flags >= {"i", "u"} or ("i" in self.flags and chars.classes):
            return f"(?i:{chars})"
        if "i" in self.flags:
            upper = [(low + 32, high + 32) for low, high in overlap(chars.ranges, pairs("AZ"))]
            lower = [(low - 32, high - 32) for low, high in overlap(chars.ranges, pairs("az"))]
            chars = Characters(chars.ranges + upper + lower, negated=chars.negated)
        single = len(chars.ranges) == 1 and len(set(chars.ranges[0])) == 1 and not (chars.negated or chars.classes)
        return written(chars.ranges[0][0]) if single else str(chars)

    def bracket(self) -> Characters:
        negated, start = bool(self.take("^")), self.at
        found, limit = Characters(), None
        while self.at == start or not self.take("]"):
            if self.at >= len(self.text):
                raise _invalid("a [ is not closed")
            if self.take("&&"):
                found, limit = Characters(), found.listed() if limit is None else overlap(limit, found.listed())
            elif self.take("["):
                found.ranges += self.bracket().listed()
            else:
                member = self.member()
                found.ranges += member.ranges
                found.classes += member.classes
        return Characters(found.ranges if limit is None else overlap(limit, found.listed()), found.classes, negated)

    def member(self) -> Characters:
        first = self.character()
        single = len(first.ranges) == 1 and first.ranges[0][0] == first.ranges[0][1]
        if not single or not self.match(r"-(?=[^\[\]])"):
            return first
        last = self.character().ranges
        if len(last) != 1 or last[0][0] != last[0][1] or last[0][0] < first.ranges[0][0]:
            raise _invalid("a range in [ ] runs backwards; put a plain - last")
        return Characters([(first.ranges[0][0], last[0][0])])

    def character(self) -> Characters:
        escaped = self.take("\\")
        if escaped and (code := self.match(_CODE)):
            number = int(code[4], 8) if code[4] else int(code[1] or code[2] or code[3], 16)
            if 0xD800 <= number <= 0xDFFF or number > LAST:
                raise refused("half of a surrogate pair")
            return Characters([(number, number)])
        if escaped and (named := self.match(r"([pP])(?:\{([^}]*)\}|(\w))")):
            return named_set(named[2] or named[3] or "", negated=named[1] == "P")
        if self.at >= len(self.text):
            raise _invalid("it ends with a backslash")
        char, self.at = self.text[self.at], self.at + 1
        if not escaped or not (char.isascii() and char.isalnum()):
            return Characters([(ord(char), ord(char))])
        if char.lower() in SETS:
            ranges = pairs(SETS[char.lower()])
            return Characters(inverted(ranges) if char.isupper() else ranges)
        if char in _CONTROLS:
            return Characters([(_CONTROLS[char], _CONTROLS[char])])
        raise refused("a backreference" if char.isdigit() or char == "k" else f"\\{char}")


def _finish(reader: _Reader) -> Pattern:
    whole = reader.options(top=True)
    if reader.at < len(reader.text):
        raise _invalid("a ) has no (")
    groups, ends, leads = tuple(reader.groups), tuple(reader.line_ends), tuple(reader.leads)
    splits = reader.takes_return and _END in whole.text
    pattern = Pattern(whole.text, groups, ends, leads, reader.ends_inside_group, whole.least == 0, splits)
    escapes = set(re.findall(r"\\.", reader.text))
    if reader.marks or reader.looks or reader.asides or r"\b" not in escapes or escapes & {r"\B", r"\P"}:
        return pattern
    return replace(pattern, marked=_finish(_Reader(reader.text, once=reader.once, marked=True)).re2)


def at_windows_line_end(re2: str) -> str:
    """The same pattern, for text that is known to end in \\r\\n."""
    return re2.replace(_END, r"(\r\n)??\z")


def translate(java: str, *, once: bool = False) -> Pattern:
    pattern = _finish(_Reader(java, once=once))
    # Where only some alternatives take in what comes before them, a later match could pass for the first.
    if pattern.leads and "|" in re.sub(r"\\.|\([^()]*\)", "", java):
        return translate(java)
    return pattern


def requirements(java: str) -> tuple[Pattern, list[tuple[str, bool]]]:
    """The pattern to find, and RE2 patterns that must (True) or must not be found as well."""
    reader = _Reader(java, once=True)
    reader.asides = asides = list[tuple[str, bool]]()
    return _finish(reader), asides

"""LIKE and regular expressions."""

import re

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.core.types import BOOLEAN, INT, STRING, Type, array_of
from workbench.sparksql import patterns
from workbench.sparksql.compare import connect, negate
from workbench.sparksql.dispatch import translates
from workbench.sparksql.functions.registry import Call, function, special, unless_null
from workbench.sparksql.functions.text import lower
from workbench.sparksql.scope import Scope
from workbench.sparksql.tree import Literal, Sql, all_of, expr, holds, literal, plain_cast, when
from workbench.sparksql.values import Value

STRINGS = array_of(STRING)


@translates(exp.Like, exp.ILike, exp.Escape)
def _like_operator(node: exp.Expr, scope: Scope) -> Value:
    escape = [node.expression] if isinstance(node, exp.Escape) else []
    node = node.this if escape else node
    right, options = node.expression, [node.expression]
    if isinstance(right, exp.Any | exp.All):
        options = right.this.expressions or [right.this]
    tests = [_like(Call(node.key, [node.this, option, *escape], scope)) for option in options]
    tests = [negate(test) if node.args.get("negate") else test for test in tests]
    return connect("OR" if isinstance(right, exp.Any) else "AND", tests)


@special("like ilike")
def _like(call: Call) -> Value:
    text, pattern, escape = [*call.arguments("string string text!?"), "\\"][:3]
    written = pattern.value if isinstance(pattern, Literal) else None
    if len(escape) != 1:
        raise SqlError("ESCAPE takes one character.")
    if written and any(
        found not in ("%", "_", escape) for found in re.findall(f"(?s){re.escape(escape)}(.?)", written)
    ):
        raise SqlError(f"In LIKE, {escape} can only stand before %, _ or itself. For a regular expression use RLIKE.")
    if call.name == "ilike":
        text, pattern = lower(text), lower(pattern) if written is None else literal(written.lower())
    if written is not None and escape not in written:  # DuckDB has quick ways with a plain pattern
        return call.result(holds("{} LIKE {}", text, pattern))
    return call.result(holds("{} LIKE {} ESCAPE {}", text, pattern, escape))


@function("rlike regexp regexp_like", "string pattern!")
def _rlike(text: Sql, java: str) -> Sql:
    pattern, asides = patterns.requirements(java)
    tests = [holds(f"{'' if wanted else 'NOT '}regexp_matches({{}}, {{}})", text, re2) for re2, wanted in asides]
    return all_of([*tests, _applied(BOOLEAN, "regexp_matches({}, {})", text, pattern)])


def _applied(kind: Type, template: str, text: Sql, pattern: patterns.Pattern, *more: str | int) -> Sql:
    """One of DuckDB's functions of a text and a pattern. Rare texts that it would misjudge take a slower way."""

    def on(subject: Sql, re2: str) -> Sql:
        usual = expr(kind, template, subject, re2, *more)
        if not pattern.splits_line_end:
            return usual
        rare = expr(kind, template, subject, patterns.at_windows_line_end(re2), *more)
        return when(holds("ends_with({}, {})", text, "\r\n"), rare, usual)

    if not pattern.marked:
        return on(text, pattern.re2)
    edge = patterns.MARK * 2
    found = on(expr(STRING, "regexp_replace({}, {}, {}, 'g')", text, patterns.WORD, rf"{edge}\0{edge}"), pattern.marked)
    if kind in (STRING, STRINGS):
        unmarked = (
            "replace({}, {}, '')" if kind == STRING else "list_transform({}, lambda found: replace(found, {}, ''))"
        )
        found = expr(kind, unmarked, found, patterns.MARK)
    return when(holds("strlen({0}) = length({0})", text), on(text, pattern.re2), found)


def _matches_once(java: str) -> bool:
    return bool(re.match(r"\^[^?*{]|\^$", java)) and "|" not in re.sub(r"\\.|\([^()]*\)", "", java)


def _repeatable(java: str) -> patterns.Pattern:
    pattern = patterns.translate(java)
    if pattern.matches_nothing and not _matches_once(java):
        raise SqlError(
            "This pattern can match zero characters, which DuckDB counts differently from Spark. "
            "Write + in place of *, or \\\\| for the sign |, or use the Spark engine."
        )
    return pattern


def _group(pattern: patterns.Pattern, group: int) -> int:
    if not 0 <= group < len(pattern.groups):
        raise SqlError(f"The pattern has no group {group}. Put brackets round a part, or give 0 for the whole match.")
    return _numbered(pattern.groups[group])


def _numbered(group: int) -> int:
    if group > 9:
        raise SqlError("Only the first nine groups of a pattern can be used on DuckDB. Write (?:…) for the others.")
    return group


def _without_line_end(found: Sql, text: Sql, pattern: patterns.Pattern, group: int) -> Sql:
    """What was matched, less what stood in for `$` and for lookarounds."""
    if group and pattern.ends_inside_group:
        raise SqlError("On DuckDB, put $ or a lookahead after the group that is extracted, not inside it.")
    for edge in () if group else pattern.line_ends + pattern.leads:
        size = expr(INT, "length({})", _applied(STRING, "regexp_extract({}, {}, {})", text, pattern, _numbered(edge)))
        template = "substr({0}, {1} + 1)" if edge in pattern.leads else "left({0}, length({0}) - {1})"
        found = expr(STRING, template, found, size)
    return found


@function("regexp_extract", "string pattern! int!?")
def _extract(text: Sql, java: str, group: int = 1) -> Sql:
    pattern = patterns.translate(java, once=True)
    found = _applied(STRING, "regexp_extract({}, {}, {})", text, pattern, _group(pattern, group))
    return _without_line_end(found, text, pattern, group)


@function("regexp_substr", "string pattern!")
def _substr(text: Sql, java: str) -> Sql:
    return expr(STRING, "nullif({}, '')", _extract(text, java, 0))


@function("regexp_extract_all", "string pattern! int!?")
def _extract_all(text: Sql, java: str, group: int = 1) -> Sql:
    pattern = _repeatable(java)
    if pattern.line_ends and (pattern.ends_inside_group or not group):
        raise SqlError("On DuckDB, regexp_extract_all needs \\\\z in place of $.")
    found = _applied(STRINGS, "regexp_extract_all({}, {}, {})", text, pattern, _group(pattern, group))
    return expr(STRINGS, "list_transform({}, lambda found: coalesce(found, ''))", found)


@function("regexp_count", "string pattern!")
def _count(text: Sql, java: str) -> Sql:
    return plain_cast(_applied(INT, "len(regexp_extract_all({}, {}))", text, _repeatable(java)), INT)


@function("regexp_instr", "string pattern!")
def _instr(text: Sql, java: str) -> Sql:
    before = f"^((?s:.*?))(?:{patterns.translate(java).re2})"
    template = "CASE WHEN regexp_matches({0}, {1}) THEN length(regexp_extract({0}, {1}, 1)) + 1 ELSE 0 END"
    return unless_null(plain_cast(expr(INT, template, text, before), INT), text)


@function("regexp_replace", "string pattern! text! int!?")
def _replace(text: Sql, java: str, new: str, start: int = 1) -> Sql:
    if start < 1:
        raise SqlError("regexp_replace counts positions from 1.")
    if start > 1:
        rest = _replace(expr(STRING, "substr({}, {})", text, start), java, new)
        return when(
            holds("length({}) < {}", text, start), text, expr(STRING, "left({}, {}) || {}", text, start - 1, rest)
        )
    once = _matches_once(java)
    pattern = _repeatable(java) if new and not once else patterns.translate(java, once=once)

    def piece(found: re.Match[str]) -> str:
        if found[1]:
            _without_line_end(text, text, pattern, int(found[1]))
            if found[1] == "0" and pattern.line_ends:
                raise SqlError("On DuckDB, $0 needs \\\\z in place of $ in the pattern.")
            return f"\\{_group(pattern, int(found[1]))}"
        if found[2] is None:
            raise SqlError("In a replacement, $1 is a group. Write \\\\$ or \\\\\\\\ for the signs themselves.")
        return found[2].replace("\\", "\\\\")

    rewrite = re.sub(r"(?s)\$(\d)|\\(.)|[$\\]", piece, new) + "".join(
        f"\\{_numbered(end)}" for end in pattern.line_ends
    )
    return _applied(STRING, "regexp_replace({}, {}, {}, 'g')", text, pattern, rewrite)


@function("split", "string pattern! int!?")
def _split(text: Sql, java: str, limit: int = -1) -> Sql:
    if not java and limit <= 0:
        return expr(STRINGS, "CASE WHEN {0} = '' THEN [''] ELSE string_split({0}, '') END", text)
    pattern = _repeatable(java)
    if pattern.line_ends or re.search(r"(?<![\[\\])\^|\\[AbB]", java):
        raise SqlError("On DuckDB, the pattern of split cannot use ^, $ or \\\\b. Trim the text first.")
    if re.fullmatch(r"[^\\.^$|?*+()\[\]{}]+|\\\W", java):
        parts = expr(STRINGS, "string_split({}, {})", text, java.removeprefix("\\") or "\\")
    else:
        parts = expr(STRINGS, "string_split_regex({}, {})", text, pattern.re2)
    if limit <= 0:
        return parts
    rest = expr(STRING, "regexp_replace({}, {}, '')", text, f"^(?:(?s:.*?)(?:{pattern.re2})){{{limit - 1}}}")
    cut = expr(STRINGS, "list_append(list_slice({}, 1, {}), {})", parts, limit - 1, rest)
    return when(holds("len({}) > {}", parts, limit), cut, parts)

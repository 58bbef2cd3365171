"""Spark SQL text to sqlglot's syntax tree, and back to the spot in the text when something is wrong."""

import re
from functools import lru_cache
from itertools import accumulate

from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import ParseError, TokenError
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import Token, TokenType

from workbench.core.errors import SqlError
from workbench.sparksql.tree import TOO_DEEP, backticked

MAX_TEXT = 1_000_000
_SPARK = Spark()
_KEYWORD_CALLS = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "SUBSTR", "TRIM", "OVERLAY")
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)", re.DOTALL)
_RESERVED = frozenset(
    "all and anti any array as between both by case cast cross current_date current_time current_timestamp "
    "current_user date distinct div else end except exists false fetch filter for from full group having if ilike in "
    "inner intersect interval is join lateral leading left like limit minus natural not null offset on or order outer "
    "over regexp right rlike select semi some table then time timestamp trailing true union user using values when "
    "where window with".split()
)
# Spark's operators between comparison and multiplication, loosest first. sqlglot puts most of them on one level.
_LEVELS: tuple[dict[tuple[TokenType, ...], type[exp.Expr] | str], ...] = (
    {(TokenType.PIPE,): exp.BitwiseOr},
    {(TokenType.CARET,): exp.BitwiseXor},
    {(TokenType.AMP,): exp.BitwiseAnd},
    {(TokenType.GT,) * 3: "shiftrightunsigned", (TokenType.GT,) * 2: "shiftright", (TokenType.LT,) * 2: "shiftleft"},
    {(TokenType.PLUS,): exp.Add, (TokenType.DASH,): exp.Sub, (TokenType.DPIPE,): exp.DPipe},
)
_NEGATED = {TokenType.GT: TokenType.LTE, TokenType.LT: TokenType.GTE}


class _Parser(SparkParser):
    """Leaves calls as they were written: sqlglot's own functions reorder arguments and add casts."""

    STRICT_CAST = True
    FUNCTIONS = {}
    FUNCTION_PARSERS = {name: SparkParser.FUNCTION_PARSERS[name] for name in _KEYWORD_CALLS}
    NO_PAREN_FUNCTION_PARSERS = {name: SparkParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE")}
    EXTRACT_FUNCTIONS = {}
    UNARY_PARSERS = SparkParser.UNARY_PARSERS | {
        TokenType.PLUS: lambda self: exp.Anonymous(this="positive", expressions=[self._operand(self._parse_unary())])
    }

    def _parse_bitwise(self, level: int = 0) -> exp.Expr | None:
        this = self._parse_factor()
        if this and self._match(TokenType.COLLATE) and (collation := self._operand(self._parse_var(any_token=True))):
            this = exp.Anonymous(this="collate", expressions=[this, exp.Literal.string(collation.name)])
        while this and (found := self._operator(level)):
            at, kind = found
            right = self._operand(self._parse_bitwise(at + 1))
            if isinstance(kind, str):
                this = exp.Anonymous(this=kind, expressions=[this, right])
            else:
                this = kind(this=this, expression=right)
        return this

    def _operator(self, loosest: int) -> tuple[int, type[exp.Expr] | str] | None:
        ahead = tuple(token.token_type for token in self._tokens[self._index : self._index + 3])
        for level in range(loosest, len(_LEVELS)):
            for signs, kind in _LEVELS[level].items():
                if ahead[: len(signs)] == signs:
                    self._advance(len(signs))
                    return level, kind
        return None

    def _operand(self, node: exp.Expr | None) -> exp.Expr | None:
        if node is None:
            self.raise_error("Required operand")
        return node

    def _parse_cube_or_rollup(self, with_prefix: bool = False) -> exp.Cube | exp.Rollup | None:
        """sqlglot allows no comparison among the keys."""
        kind = super()._parse_cube_or_rollup(with_prefix=True)
        if kind is not None and not with_prefix:
            kind.set("expressions", self._parse_wrapped_csv(self._parse_disjunction))
        return kind


class LocatedError(SqlError):
    """An error whose message already shows the spot."""


@lru_cache(maxsize=1024)
def parse(text: str) -> exp.Expr:
    """One expression or one query. The tree is shared, so copy it before changing it."""
    if len(text) > MAX_TEXT:
        raise SqlError(f"The SQL is longer than {MAX_TEXT:,} characters. Put long lists of values in a table.")
    try:
        trees = [tree for tree in _Parser(dialect=_SPARK).parse(tokens(text), text) if tree]
    except TokenError:
        raise SqlError("A quote, a backtick or a comment is not closed.") from None
    except ParseError as error:
        depth = max(accumulate((sign == "(") - (sign == ")") for sign in text))
        raise (SqlError(TOO_DEEP) if depth > 30 else _syntax_error(text, error)) from None
    except RecursionError:
        raise SqlError(TOO_DEEP) from None
    if len(trees) != 1:
        raise SqlError("Write one expression or query, without semicolons." if trees else "The expression is empty.")
    return trees[0]


def tokens(text: str) -> list[Token]:
    """sqlglot reads 'O''Brien' as two strings, and knows escapes that Spark does not."""
    found: list[Token] = []
    for token in _SPARK.tokenize(text):
        if token.token_type == TokenType.STRING and text[token.start] in "'\"":
            quote, last = text[token.start], found[-1] if found else None
            token.text = _unescaped(text[token.start + 1 : token.end])
            if last and last.token_type == TokenType.STRING:
                doubled = last.end + 1 == token.start and text[last.end] == quote
                last.text += quote * doubled + token.text
                last.end = token.end
                continue
        if token.token_type in _NEGATED and found and text[found[-1].start : token.start] == "!":
            found[-1].token_type, found[-1].end = _NEGATED[token.token_type], token.end
            continue
        found.append(token)
    return found


def _unescaped(body: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1]
        if len(code) == 1:
            return _ESCAPES.get(code, code)
        return chr(min(int(code[1:], 16) if code[0] in "uU" else int(code, 8), 0x10FFFF))

    # Through UTF-16, so that an escaped surrogate pair becomes its one character.
    return _ESCAPE.sub(character, body).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def with_pattern_backslashes(written: str) -> str:
    """A quoted pattern, with each backslash doubled that Spark would otherwise take out of it."""
    return _ESCAPE.sub(lambda found: found[0] if found[1][1:] or found[1] in "\\'\"nrt%_" else "\\" + found[0], written)


def _syntax_error(text: str, error: ParseError) -> SqlError:
    found = error.errors[0] if error.errors else {}
    word, description = found.get("highlight") or "", str(found.get("description"))
    lines = text.splitlines(keepends=True)
    end = sum(map(len, lines[: (found.get("line") or 1) - 1])) + (found.get("col") or 0)
    if re.search(r"(?i)\bIS\s+(NOT\s+)?NULL\s*[=<>!]+$", text[:end]):
        message = "Spark needs brackets round IS NULL before a comparison, as in (a IS NULL) = (b IS NULL)."
    elif description.startswith("Expecting"):
        message = f"{description.replace('Expecting', 'Expected', 1)} near {word}."
    elif description.startswith("Required") or end >= len(text.rstrip()):
        message = f"Something is missing or out of place near {word}."
    else:
        message = (
            f"Did not expect {word} here. A column name with spaces or signs goes in backticks, as in `Order No.`."
        )
    return LocatedError(f"{message}\n{_pointer(text, max(end - len(word), 0), end)}")


def span(node: exp.Expr) -> tuple[int, int] | None:
    """Where a name or a literal stands in the text; for anything else, where its parts do."""
    marked = [node] if "start" in node.meta else [part for part in node.walk() if "start" in part.meta]
    return (min(n.meta["start"] for n in marked), max(n.meta["end"] for n in marked) + 1) if marked else None


def located(error: SqlError, text: str, node: exp.Expr) -> SqlError:
    where = None if isinstance(error, LocatedError) else span(node)
    return LocatedError(f"{error}\n{_pointer(text, *where)}") if where else error


def _pointer(text: str, start: int, end: int) -> str:
    """The line, cut to fit a narrow panel, over a row of carets."""
    left = max(text.rfind("\n", 0, start) + 1, start - 24)
    line = text[left : left + 64].split("\n")[0].replace("\t", " ")
    return f"  {line}\n  {' ' * (start - left)}{'^' * max(min(end, left + len(line)) - start, 1)}"


def quote_name(name: str) -> str:
    """A column's name as Spark SQL, in backticks only where it needs them."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _RESERVED:
        keyword = _SPARK.tokenizer_class.KEYWORDS.get(name.upper())
        if keyword is None or keyword in _Parser.TYPE_TOKENS:
            return name
    return backticked(name)


def quote_table(name: str) -> str:
    return ".".join(map(quote_name, name.split(".", 1)))


def quote_text(text: str) -> str:
    """Text as a Spark SQL literal."""
    for plain, escaped in (("\\", "\\\\"), ("'", "\\'"), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t")):
        text = text.replace(plain, escaped)
    return f"'{text}'"


def columns_in(text: str) -> list[str]:
    """The columns that an expression names outside its subqueries, in the order written."""
    tree = parse(text)
    found = [column for column in tree.find_all(exp.Column) if not column.find_ancestor(exp.Select)]
    return list(dict.fromkeys(column.name for column in sorted(found, key=lambda node: span(node) or (0, 0))))


def understood(node: exp.Expr, *known: str) -> None:
    """Refuse a clause or an option that would otherwise be ignored."""
    for key, value in node.args.items():
        if value and key not in known:
            word = key.strip("_").replace("_", " ").upper()
            raise SqlError(f"{word} is not supported here. Write it without.")

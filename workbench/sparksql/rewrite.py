"""Changes to Spark SQL text that keep it as its author wrote it."""

import re
from collections.abc import Callable, Mapping

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from workbench.core.errors import SqlError
from workbench.sparksql import calls  # noqa: F401 (it declares the aggregates)
from workbench.sparksql.functions.registry import is_aggregate
from workbench.sparksql.parse import parse, quote_name, span, tokens

_FOLDED = re.compile(r"(?s)CASE WHEN \((.*?)\n?\) THEN \((.*?)\n?\) ELSE TRUE END")


def bracketed(text: str) -> str:
    return f"({text}\n)" if "--" in text else f"({text})"


def select_from_this(columns: list[str], where: str) -> str:
    """A query of the rows that `where` keeps in the table being checked."""
    select = f"SELECT {', '.join(columns)} FROM this"
    return f"{select} WHERE {bracketed(where)}" if where.strip() else select


def fold_where(condition: str, where: str) -> str:
    """One expression that fails the same rows as the two."""
    if not where.strip():
        return condition
    condition = _windows_within(condition, f"coalesce({bracketed(where)}, FALSE)")
    return f"CASE WHEN {bracketed(where)} THEN {bracketed(condition)} ELSE TRUE END"


def unfold_where(text: str) -> tuple[str, str]:
    """The condition and the `where` of what `fold_where` wrote."""
    found = _FOLDED.fullmatch(text)
    try:
        if found and parse(found[1]) and not _own_calls(parse(found[2])):
            return found[2], found[1]
    except SqlError:  # the brackets were not the outer ones
        pass
    return text, ""


def _own_calls(tree: exp.Expr) -> list[exp.Expr]:
    """The calls of the rule itself that see other rows."""
    return [
        node
        for node in tree.walk(prune=lambda part: isinstance(part, exp.Query | exp.Window))
        if isinstance(node, exp.Window) or is_aggregate(node)
    ]


def sees_other_rows(text: str, table: str) -> bool:
    """Whether a row's verdict may depend on other rows of its table."""
    tree = parse(text)
    read = {".".join(part.name for part in found.parts).lower() for found in tree.find_all(exp.Table)}
    return bool(_own_calls(tree) or read & {"this", table.lower()})


def _windows_within(condition: str, kept: str) -> str:
    """Windows see only the rows that `where` keeps, so it becomes a part of each one's partition."""
    words, inserts = tokens(condition), []
    for node in _own_calls(parse(condition)):
        at = _after_call(words, node)
        while at < len(words) and words[at].text.upper() in ("FILTER", "WITHIN", "GROUP", "IGNORE", "RESPECT", "NULLS"):
            at = _after_brackets(words, at + 1)
        if not isinstance(node, exp.Window):
            inserts.append((words[at - 1].end + 1, f" OVER (PARTITION BY {kept})"))
        elif node.args.get("partition_by"):
            inserts.append((words[at + 2].end + 1, f" {kept},"))
        else:
            inserts.append((words[at + 1].end + 1, f"PARTITION BY {kept}" + " " * (words[at + 2].text != ")")))
    return _inserted(condition, inserts)


def _after_brackets(words: list[Token], at: int) -> int:
    """Skips a bracket that opens here, and all that it holds."""
    depth = 0
    while at < len(words) and (depth or words[at].token_type == TokenType.L_PAREN):
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(words[at].token_type, 0)
        at += 1
    return at


def _with_columns(text: str, change: Callable[[exp.Column], str | None], *, in_subqueries: bool = False) -> str:
    """Writes each column as `change` says, or leaves it where that gives None."""
    edits = []
    for column in parse(text).find_all(exp.Column):
        first, last = span(column.parts[0]), span(column.parts[-1])
        if first and last and (in_subqueries or not column.find_ancestor(exp.Select)) and (new := change(column)):
            edits.append((first[0], last[1], new))
    return _edited(text, edits)


def _edited(text: str, edits: list[tuple[int, int, str]]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def without_qualifier(text: str, schema: str, table: str) -> str:
    """`sales.orders.amount` as `amount`, so that the rule works on a table of any name."""

    def bare(column: exp.Column) -> str | None:
        ours = column.table.lower() == table.lower() != "" and column.db.lower() in ("", schema.lower())
        return quote_name(column.name) if ours else None

    return _with_columns(text, bare)


def qualified(text: str, table: str) -> str:
    return _with_columns(text, lambda column: None if column.table else f"{table}.{quote_name(column.name)}")


def renamed_columns(text: str, names: Mapping[str, str], table: str = "this") -> str:
    """Of one table. `names` has the old ones in lower case. Text that does not parse is left for its own error."""

    def renamed(column: exp.Column) -> str | None:
        inner = column.find_ancestor(exp.Select)
        ours = column.table.lower() == table or (
            not column.table and (not inner or [read.name.lower() for read in inner.find_all(exp.Table)] == [table])
        )
        new = names.get(column.name.lower()) if ours else None
        return new and f"{table}." * bool(column.table) + quote_name(new)

    try:
        return _with_columns(text, renamed, in_subqueries=True)
    except SqlError:
        return text


def level_of(text: str) -> str:
    """Whether the SQL is a `query`, a condition on the whole `table`, or one on each `row`."""
    tree = parse(text)
    if isinstance(tree, exp.Select | exp.SetOperation):
        return "query"
    own = _own_calls(tree)
    inside = [*own, *(call.parent for call in own if isinstance(call.parent, exp.Filter))]
    outside = tree.walk(prune=lambda node: isinstance(node, exp.Query) or any(node is call for call in inside))
    whole = own and not any(isinstance(node, exp.Column | exp.Window) for node in outside)
    return "table" if whole else "row"


def filter_aggregates(condition: str, where: str) -> str:
    """`fold_where` for a condition on the whole table: each aggregate gets `where` as its FILTER."""
    if not where.strip():
        return condition
    words, inserts = tokens(condition), []
    for call in _own_calls(parse(condition)):
        at = _after_call(words, call)
        if isinstance(call.parent, exp.Filter):
            inserts += [
                (words[at + 2].end + 1, f" {bracketed(where)} AND ("),
                (words[_after_brackets(words, at + 1) - 1].start, ")"),
            ]
        else:
            inserts.append((words[at - 1].end + 1, f" FILTER (WHERE {bracketed(where)})"))
    return _inserted(condition, inserts)


def narrowed(query: str, where: str, table: str) -> str:
    """`fold_where` for a query: wherever it reads the table being checked, it reads the rows that `where` keeps."""
    if not where.strip():
        return query
    tree, edits = parse(query), []
    own = {"this", table.lower()} - {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    for read in tree.find_all(exp.Table):
        first, last = span(read.parts[0]), span(read.parts[-1])
        if first and last and ".".join(part.name for part in read.parts).lower() in own:
            alias = "" if read.alias else f" AS {quote_name(read.name)}"
            edits.append((first[0], last[1], f"({select_from_this(['*'], where)}){alias}"))
    return _edited(query, edits)


def _after_call(words: list[Token], node: exp.Expr) -> int:
    start = span(node.find(exp.Anonymous) or node) or (0, 0)
    return _after_brackets(words, next(n for n, word in enumerate(words) if word.start >= start[0]) + 1)


def _inserted(text: str, inserts: list[tuple[int, str]]) -> str:
    return _edited(text, [(position, position, piece) for position, piece in inserts])


def computed_columns(text: str) -> list[str]:
    """The columns that a query works with, as against those that it only passes on or matches as keys."""
    used = []
    for column in parse(text).find_all(exp.Column):
        parent = column.parent
        is_key = isinstance(parent, exp.EQ) and all(
            isinstance(side, exp.Column) for side in (parent.this, parent.expression)
        )
        if not (is_key and column.find_ancestor(exp.Join)) and not isinstance(
            parent, exp.Select | exp.Alias | exp.Is | exp.Group
        ):
            used.append(column.name)
    return used

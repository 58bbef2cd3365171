"""Changes to Spark SQL text that keep it as its author wrote it."""

import re
from contextlib import suppress

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from workbench.core.errors import SqlError
from workbench.sparksql import calls  # noqa: F401 (it declares the aggregates)
from workbench.sparksql.functions.registry import AGGREGATES
from workbench.sparksql.parse import parse, span, tokens

_FOLDED = re.compile(r"(?s)CASE WHEN \((.*?)\n?\) THEN \((.*?)\n?\) ELSE TRUE END")


def bracketed(text: str) -> str:
    return f"({text}\n)" if "--" in text else f"({text})"


def fold_where(condition: str, where: str) -> str:
    """One expression that fails the same rows as the two."""
    if not where.strip():
        return condition
    with suppress(SqlError):  # an inactive rule may be broken, and is listed all the same
        condition = _windows_within(condition, f"coalesce({bracketed(where)}, FALSE)")
    return f"CASE WHEN {bracketed(where)} THEN {bracketed(condition)} ELSE TRUE END"


def unfold_where(text: str) -> tuple[str, str]:
    """The condition and the `where` of what `fold_where` wrote."""
    found = _FOLDED.fullmatch(text)
    try:
        if found and parse(found[1]) and not _has_windows(parse(found[2])):
            return found[2], found[1]
    except SqlError:  # the brackets were not the outer ones
        pass
    return text, ""


def _own_calls(tree: exp.Expr) -> list[exp.Expr]:
    """The calls of the rule itself that see other rows."""
    return [
        node
        for node in tree.walk(prune=lambda part: isinstance(part, exp.Query | exp.Window))
        if isinstance(node, exp.Window) or (isinstance(node, exp.Anonymous) and node.name.lower() in AGGREGATES)
    ]


def _has_windows(tree: exp.Expr) -> bool:
    return bool(_own_calls(tree))


def _windows_within(condition: str, kept: str) -> str:
    """Windows see only the rows that `where` keeps, so it becomes a part of each one's partition."""
    words, inserts = tokens(condition), []
    for node in _own_calls(parse(condition)):
        call = node.find(exp.Anonymous)
        if call is None or not (start := span(call)):
            continue
        at = _after_brackets(words, next(n for n, word in enumerate(words) if word.start == start[0]) + 1)
        while at < len(words) and words[at].text.upper() in ("FILTER", "WITHIN", "GROUP", "IGNORE", "RESPECT", "NULLS"):
            at = _after_brackets(words, at + 1)
        if not isinstance(node, exp.Window):
            inserts.append((words[at - 1].end + 1, f" OVER (PARTITION BY {kept})"))
        elif node.args.get("partition_by"):
            inserts.append((words[at + 2].end + 1, f" {kept},"))
        else:
            inserts.append((words[at + 1].end + 1, f"PARTITION BY {kept}" + " " * (words[at + 2].text != ")")))
    for position, text in sorted(inserts, reverse=True):
        condition = condition[:position] + text + condition[position:]
    return condition


def _after_brackets(words: list[Token], at: int) -> int:
    """Skips a bracket that opens here, and all that it holds."""
    depth = 0
    while at < len(words) and (depth or words[at].token_type == TokenType.L_PAREN):
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(words[at].token_type, 0)
        at += 1
    return at


def without_qualifier(text: str, schema: str, table: str) -> str:
    """`sales.orders.amount` as `amount`, so that the rule works on a table of any name."""
    cuts = []
    for column in parse(text).find_all(exp.Column):
        if column.table.lower() == table.lower() != "" and column.db.lower() in ("", schema.lower()):
            first, last = span(column.parts[0]), span(column.parts[-1])
            if first and last and not column.find_ancestor(exp.Select):
                cuts.append((first[0], last[0]))
    for start, end in sorted(cuts, reverse=True):
        text = text[:start] + text[end:]
    return text

"""Works a repeated part of a condition out once. DuckDB does that neither in a filter nor inside a CASE.

Being faithful to Spark mostly means a look at a value before its use, so such parts are common.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from string import Formatter

from workbench.sparksql.tree import CLAUSE, Literal, Sql, clause

MOST_SHARED = 6
_BRANCHES = re.compile(r"\b(CASE|AND|OR|IN|BETWEEN|lambda)\b|\b(coalesce|if|nullif|TRY)\(")
_ENDS_THE_FIRST = re.compile(r"\b(THEN|AND|OR|IN|BETWEEN|lambda)\b|,|\bTRY\(")


def sharing(rows: Sql, alias: str, values: Sequence[Sql]) -> tuple[Sql, list[Sql]]:
    """`rows` with a column for each repeated part of the values, and the values as they then read."""
    values = [value for value in values if value.text]  # which refuses a tree that is too large to go through
    for number in range(MOST_SHARED):
        uses = Counter(part for node in {n for value in values for n in value.walk()} for part in _used(node))
        sure = (part for value in values for part in _always_worked_out(value))
        if (part := next((part for part in sure if uses[part] > 1 and _is_work(part)), None)) is None:
            break
        rows = clause(f"(SELECT *, {{}} AS h{number} FROM {{}}) AS {alias}", part, rows)
        values = [value.substitute(part, Sql(f"{alias}.h{number}", type=part.type)) for value in values]
    return rows, values


@lru_cache(maxsize=4_096)
def _places(template: str) -> tuple[tuple[int, str], ...]:
    """For each slot, which part fills it, and all the text before it."""
    found, before = list[tuple[int, str]](), ""
    for text, slot, *_ in Formatter().parse(template):
        before += text
        if slot is not None:
            found.append((int(slot or len(found)), before))
    return tuple(found)


def _used(node: Sql) -> Iterator[Sql]:
    return (node.parts[at] for at, _ in (_places(node.template) if node.parts else ()))


def _always_worked_out(node: Sql, *, branches: bool = False) -> Iterator[Sql]:
    """Innermost first. What stands in a later branch could stop the query, for a row that never comes to it."""
    branches = branches or bool(_BRANCHES.search(node.template))
    slots = _places(node.template) if node.parts else ()
    for at in dict.fromkeys(at for at, before in slots if not (branches and _ENDS_THE_FIRST.search(before))):
        yield from _always_worked_out(part := node.parts[at], branches=branches and part.type is CLAUSE)
    yield node


def _is_work(node: Sql) -> bool:
    """Whether it is a function of some cell."""
    leaves = (one for one in node.walk() if not (one.parts or isinstance(one, Literal) or one.type is CLAUSE))
    return bool(node.parts) and node.type is not CLAUSE and any(leaves)

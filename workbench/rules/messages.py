"""A rule's message, with the cells of one row put in."""

import re
from collections.abc import Mapping, Sequence

from pyroaring import FrozenBitMap

from workbench.core.errors import RuleError, WorkbenchError, suggestion
from workbench.core.table import TableData
from workbench.rules.outcome import Outcome
from workbench.rules.rule import PLACEHOLDER, Rule
from workbench.sources.row_sets import among


def _column(word: str, rule: Rule, table: TableData) -> str:
    """`{value}` is the marked cell, unless a column has that name."""
    if found := table.find(word):
        return found.name
    if word.lower() == "value" and (marked := rule.marked(table)):
        return table.column(marked[0]).name
    raise RuleError(f"The message quotes {{{word}}}, which is no column.{suggestion(word, table.names)}")


def quoted_columns(rule: Rule, table: TableData) -> list[str]:
    words = PLACEHOLDER.findall(rule.message) if rule.level != "table" else []
    return [_column(word, rule, table) for word in words if not _is_own_name(word, table)]


def _is_own_name(word: str, table: TableData) -> bool:
    return word.lower() == "column" and not table.find(word)


def violations_in(
    table: TableData, outcomes: Sequence[Outcome], rows: list[int], cells: Mapping[str, Sequence[str | None]]
) -> list[list[tuple[int, str]]]:
    """For each row, the positions of the outcomes that flag it, with their messages. `cells` are these rows' own."""
    places, wanted = {row: at for at, row in enumerate(rows)}, FrozenBitMap(rows)
    found: list[list[tuple[int, str]]] = [[] for _ in rows]
    for number, (outcome, failing) in enumerate(
        zip(outcomes, among([o.failing for o in outcomes], wanted), strict=True)
    ):
        for row in failing:
            said = outcome.said(row) if outcome.said else _message(outcome, table, cells, places[row])
            found[places[row]].append((number, said))
    return found


def _message(outcome: Outcome, table: TableData, cells: Mapping[str, Sequence[str | None]], at: int) -> str:
    """`{column}` is the marked column's name."""

    def filled(found: re.Match[str]) -> str:
        if _is_own_name(found[1], table):
            return ", ".join(outcome.marked)
        try:
            text = cells[_column(found[1], outcome.rule, table)][at]
        except WorkbenchError:  # in a workflow's view: an expression, or a column that a later step dropped
            return found[0]
        return "(blank)" if text is None else text

    return outcome.message if outcome.rule.level == "table" else PLACEHOLDER.sub(filled, outcome.rule.message)

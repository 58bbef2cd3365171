"""A value as a rule sees it: what it is worth, how it was typed, and whether an unreadable cell spoilt it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from workbench.core.readings import Reading
from workbench.core.types import STRING, Type
from workbench.sparksql.casts import cast, widen
from workbench.sparksql.readings import read_value
from workbench.sparksql.tree import (
    Literal,
    Refusal,
    Sql,
    expr,
    first_of,
    holds,
    is_null,
    listed,
    literal,
    not_null,
    when,
)


@dataclass(frozen=True)
class Value:
    sql: Sql
    """NULL where the cell is blank or unreadable."""
    junk: Sql | None = None
    """The text of the unreadable cell that made it NULL. None if there can be no such cell."""
    typed: Sql | None = None
    """The cell as typed, if this is a cell that came from text."""
    reading: Reading | None = None

    @property
    def type(self) -> Type:
        return self.sql.type

    @property
    def constant(self) -> object:
        """A literal's Python value; otherwise None."""
        return self.sql.value if isinstance(self.sql, Literal) else None

    @property
    def text(self) -> Sql:
        """What a function of text sees: every cell as typed, with the words for blank taken out."""
        if self.typed is None:
            return cast(self.sql, STRING)
        return without_blanks(self.typed, self.reading.blanks if self.reading else ())

    @property
    def blank(self) -> Sql:
        if self.typed is not None:
            return is_null(self.text)
        return is_null(self.sql) if self.junk is None else holds("{} IS NULL AND {} IS NULL", self.sql, self.junk)

    def to(self, kind: Type) -> Value:
        if kind == STRING and self.typed is not None:
            return Value(self.text)
        return self if kind == self.type else Value(widen(self.sql, kind), self.junk)

    @property
    def key(self) -> list[Sql]:
        """What to group by: the value, and for unreadable cells the text."""
        if self.reading and self.reading.choices and self.type.is_temporal:
            # Which dates are equal does not depend on whether the day or the month comes first.
            value = read_value(self.text, replace(self.reading, date_format=self.reading.choices[0]), self.type)
            return [value, when(is_null(value), self.text)]
        return [self.sql] if self.junk is None else [self.sql, self.junk]

    def through(self, pick: Callable[[Sql], Sql]) -> Value:
        """The same cell, picked from another row or relation."""
        value = self.sql if isinstance(self.sql, Refusal) else pick(self.sql)
        return Value(value, self.junk and pick(self.junk), self.typed and pick(self.typed), self.reading)


def without_blanks(typed: Sql, words: Sequence[str]) -> Sql:
    if not words:
        return typed
    return when(holds("lower(trim({})) NOT IN ({})", typed, listed(literal(w.strip().lower()) for w in words)), typed)


def junk_of(values: Iterable[Value]) -> Sql | None:
    return first_of(value.junk for value in values)


def derived(result: Sql, *used: Value, strict: bool = False) -> Value:
    """A result that is NULL wherever a value that it used is unreadable. A `strict` one is that by itself."""
    junk = junk_of(used)
    return Value(result if junk is None or strict else when(is_null(junk), result), junk)


def chosen(branches: Sequence[tuple[Value, Value]], otherwise: Value) -> Value:
    """A CASE. An unreadable cell in a condition ends the search, so that ELSE cannot hide it."""
    results: list[Sql] = []
    junks: list[Sql] = []
    for condition, result in branches:
        if condition.junk is not None:
            results.append(Sql("WHEN {} THEN NULL", (not_null(condition.junk),)))
            junks.append(Sql("WHEN {} THEN {}", (not_null(condition.junk), condition.junk)))
        results.append(Sql("WHEN {} THEN {}", (condition.sql, result.sql)))
        junks.append(Sql("WHEN {} THEN {}", (condition.sql, result.junk or Sql("NULL"))))
    result_sql = expr(otherwise.type, "CASE {} ELSE {} END", listed(results, " "), otherwise.sql)
    if junk_of([otherwise, *(value for branch in branches for value in branch)]) is None:
        return Value(result_sql)
    return Value(result_sql, expr(STRING, "CASE {} ELSE {} END", listed(junks, " "), otherwise.junk or Sql("NULL")))

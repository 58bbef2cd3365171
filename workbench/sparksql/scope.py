"""What names mean at one place in an expression or a query."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from workbench.core.clock import Clock
from workbench.core.errors import SqlError, suggestion
from workbench.core.table import TableData, Tables
from workbench.sparksql.parse import quote_name
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause
from workbench.sparksql.values import Value

if TYPE_CHECKING:
    from workbench.sparksql.relations import Relation


@dataclass
class Context:
    """One translation, and what its answer turned out to depend on."""

    tables: Tables
    clock: Clock
    is_rule: bool = False
    text: str = ""
    tables_read: dict[str, TableData] = field(default_factory=dict)
    reads_clock: bool = False
    reorders_rows: bool = False
    """Set by whatever DuckDB answers with a join or a sort."""
    skipped: list[Sql] = field(default_factory=list)
    """For each aggregate that may leave unreadable cells out, the text of one that it does."""
    cluster: Any = None
    """Set once it reads a table that is in one."""
    _aliases: int = 0

    def alias(self) -> str:
        self._aliases += 1
        return f"q{self._aliases}"

    def table(self, name: str) -> TableData:
        found = self.tables.find(name)
        if found is None:
            hint = suggestion(name, self.tables.names(), listed="The tables are")
            raise SqlError(f"There is no table {name}.{hint} Only tables that were given, or imported, can be read.")
        self.tables_read[name] = found
        self.cluster = self.cluster or found.storage.engine
        return found


@dataclass(frozen=True)
class Field:
    """A column that can be named. Its SQL is made on first use, so that a wide table costs only what is read."""

    name: str
    make: Callable[[], Value]
    tables: tuple[str, ...] = ()
    """The names, in lower case, that may stand before it."""
    qualified_only: bool = False

    @classmethod
    def of(cls, name: str, value: Value, table: str = "") -> Field:
        return cls(name, lambda: value, (table.lower(),) if table else ())

    @cached_property
    def value(self) -> Value:
        return self.make()


def fields_of(scan: Scan, *names: str) -> list[Field]:
    tables = tuple(part.lower() for name in names for part in (name, name.rpartition(".")[2]))
    return [Field(column.name, partial(scan.cell, column), tables) for column in scan.table.columns]


@dataclass(frozen=True)
class SortKey:
    sql: Sql
    descending: bool = False
    blanks_first: bool = True

    @property
    def clause(self) -> Sql:
        direction = f"{'DESC' if self.descending else 'ASC'} NULLS {'FIRST' if self.blanks_first else 'LAST'}"
        return clause(f"{{}} {direction}", self.sql)


@dataclass(frozen=True)
class Scope:
    context: Context
    fields: Sequence[Field] = ()
    order: Sequence[SortKey] = ()
    """The order that the rows came in, which breaks ties."""
    outer: Scope | None = None
    preferred: dict[str, Value] = field(default_factory=dict)
    """Names that hide columns: a lambda's variables, or in ORDER BY the names of the results."""
    results: dict[str, Value] = field(default_factory=dict)
    """Names that columns hide: results that the SELECT has named so far."""
    groups: dict[Value, Value] | None = None
    """In a grouped query, what stands for each key."""
    ungrouped: Scope | None = None
    """In a grouped query, what an aggregate's arguments see."""
    lifted: Callable[[Sql], Sql] | None = None
    """Where the grouping is a subquery of its own, what makes a key or an aggregate one of its columns."""
    windows_allowed: bool = True
    windows: dict[str, exp.Window] = field(default_factory=dict)
    named_queries: dict[str, Callable[[], Relation]] = field(default_factory=dict)
    joining: bool = False
    """Whether = between two columns matches keys."""
    over_table: bool = False
    """Whether an aggregate with no OVER looks at all rows, as it does in a rule."""
    reads: list[Value] = field(default_factory=list)
    """The cells, windows and subqueries read so far."""
    windows_read: list[tuple[Sql, list[Sql] | None]] = field(default_factory=list)
    """Each window, with its key if it only counts the rows that share one."""

    def find(self, name: str, table: str = "") -> Value | None:
        name, table = name.lower(), table.lower()
        if not table and name in self.preferred:
            return self.preferred[name]
        found = [
            column
            for column in self.fields
            if column.name.lower() == name and (table in column.tables if table else not column.qualified_only)
        ]
        if len(found) > 1:
            options = " or ".join(f"{column.tables[-1]}.{quote_name(name)}" for column in found if column.tables)
            raise SqlError(f"More than one column is named {name}. Say which: {options or 'give them other names'}.")
        if not found or (self.groups is not None and found[0].value not in self.groups):
            if not table and name in self.results:
                return self.results[name]
            if found:
                raise SqlError(f"{name} must be in GROUP BY, or inside an aggregate such as max({quote_name(name)}).")
            return self.outer.find(name, table) if self.outer else None
        self.reads.append(found[0].value)
        return found[0].value if self.groups is None else self.groups[found[0].value]

    def group_key(self, node: exp.Expr, translate: Callable[[exp.Expr, Scope], Value]) -> Value | None:
        """In a grouped query, the key that this expression repeats, if it does."""
        if self.groups is None or isinstance(node, exp.Column) or not node.find(exp.Column):
            return None
        try:
            return self.groups.get(
                translate(node, replace(self, groups=None, ungrouped=None, reads=[], windows_read=[]))
            )
        except SqlError:  # it holds an aggregate, or is wrong in a way that its own translation will tell
            return None

    def names(self) -> list[str]:
        return [column.name for column in self.fields] + (self.outer.names() if self.outer else [])

    def unknown(self, name: str) -> SqlError:
        hint = suggestion(name, map(quote_name, self.names()), listed="The columns are")
        return SqlError(f"There is no column {name}.{hint}")

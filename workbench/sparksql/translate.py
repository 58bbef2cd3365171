"""The two ways in: a whole query, and a rule's condition on a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.core.table import TableData
from workbench.core.types import INT
from workbench.sparksql import calls, operators  # noqa: F401 (they register the syntax that they translate)
from workbench.sparksql.compare import condition
from workbench.sparksql.dispatch import translate
from workbench.sparksql.parse import located, parse
from workbench.sparksql.queries import query
from workbench.sparksql.relations import Relation
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Context, Scope, SortKey, fields_of
from workbench.sparksql.tree import (
    FALSE,
    TOO_DEEP,
    TRUE,
    Sql,
    all_of,
    any_of,
    clause,
    expr,
    holds,
    is_null,
    listed,
    literal,
    not_null,
    when,
)
from workbench.sparksql.values import Value

PASSES, FAILS, BLANK = range(3)


@contextmanager
def _reading(text: str, context: Context) -> Iterator[exp.Expr]:
    context.text = text
    try:
        yield parse(text)
    except RecursionError:
        raise SqlError(TOO_DEEP) from None


def translate_query(text: str, context: Context) -> Relation:
    with _reading(text, context) as tree:
        return query(tree, Scope(context))


def translate_expression(text: str, scan: Scan, context: Context, *, is_condition: bool = False) -> tuple[Value, Scope]:
    """An expression about each row of a table, and the scope, which has noted what it reads."""
    context.cluster = context.cluster or scan.table.storage.engine
    scope = Scope(context, fields_of(scan, scan.table.name, "this"), [SortKey(scan.row)], over_table=True)
    with _reading(text, context) as tree:
        if isinstance(tree, exp.Select | exp.SetOperation):
            raise SqlError("Write a condition, such as amount > 0, rather than a whole query.")
        value = translate(tree, scope)
        try:
            return condition(value) if is_condition else value, scope
        except SqlError as error:
            raise located(error, text, tree) from None


@dataclass(frozen=True)
class Kept:
    """The rows that a rule's `where` keeps, and those that an unreadable cell leaves it unable to place."""

    sql: Sql = TRUE
    spoilt: Sql | None = None


def _rows_where(scan: Scan, test: Sql, among: Sql = TRUE) -> Sql:
    """Their numbers. The test may hold windows, which see only the rows `among`."""
    return clause(
        "SELECT r FROM ({}) WHERE wanted",
        scan.select([scan.row, clause("{} AS wanted", test)], clause("WHERE {}", among)),
    )


def translate_where(text: str, scan: Scan, context: Context) -> Kept:
    if not text.strip():
        return Kept()
    value, scope = translate_expression(text, scan, context, is_condition=True)

    def outside_windows(test: Sql) -> Sql:
        return holds("{} IN ({})", scan.row, _rows_where(scan, test)) if scope.windows_read else test

    return Kept(outside_windows(value.sql), value.junk and outside_windows(not_null(value.junk)))


@dataclass(frozen=True)
class RowTest:
    """A rule's condition, ready to give each row's outcome."""

    scan: Scan
    kept: Kept
    passes: Sql
    blank: Sql
    """Whether a NULL from `passes` counts as blank."""
    key_count: tuple[Sql, list[Sql]] | None
    """The window and its key, if the only window counts the rows that share a key."""
    has_windows: bool
    by_itself: bool
    """Whether every row is judged, and by its own cells alone."""

    @property
    def has_where(self) -> bool:
        return self.kept.sql != TRUE

    @property
    def state(self) -> Sql:
        """PASSES, FAILS or BLANK, for a row that `where` keeps."""
        unknown = when(self.blank, literal(BLANK), literal(FAILS))
        return expr(INT, "coalesce(CAST(NOT {} AS INT), {})", self.passes, unknown)

    def state_of_every_row(self) -> Sql:
        """For a cluster. It is NULL for the rows that `where` leaves out."""
        state = self.state
        if self.has_where and self.has_windows:
            tests = (
                holds("{} IN ({})", self.scan.row, _rows_where(self.scan, holds("{} = {}", state, n), self.kept.sql))
                for n in (FAILS, BLANK)
            )
            state = when(next(tests), literal(FAILS), when(next(tests), literal(BLANK), literal(PASSES)))
        state = when(self.kept.sql, state) if self.has_where else state
        return state if self.kept.spoilt is None else when(self.kept.spoilt, literal(FAILS), state)

    def states(self) -> Sql:
        """A query of r and the state s0. Rows that `where` leaves out are missing from it."""
        parts = [(self.state, self.kept.sql), *([(literal(FAILS), self.kept.spoilt)] if self.kept.spoilt else [])]
        selects = (
            self.scan.select([self.scan.row, clause("{} AS s0", state)], clause("WHERE {}", among))
            for state, among in parts
        )
        return listed(selects, " UNION ALL ")


def unreadable_rows(text: str, where: str, table: TableData, context: Context) -> Sql | None:
    """For a condition on the whole table: a query of the rows whose unreadable cells it would have to leave out."""
    scan = Scan(table)
    kept = translate_where(where, scan, context)
    value, _ = translate_expression(text, scan, context, is_condition=True)
    if value.junk is None and kept.spoilt is None:
        return None
    parts = [_rows_where(scan, not_null(value.junk), kept.sql)] if value.junk else []
    return listed([*parts, *([_rows_where(scan, kept.spoilt)] if kept.spoilt else [])], " UNION ALL ")


def translate_test(text: str, where: str, table: TableData, context: Context, *, blanks_fail: bool = False) -> RowTest:
    scan = Scan(table)
    kept = translate_where(where, scan, context)
    value, scope = translate_expression(text, scan, context, is_condition=True)
    blank = any_of(read.blank for read in scope.reads)
    if value.junk is not None:
        blank = all_of([blank, is_null(value.junk)])
    windows = dict(scope.windows_read)
    key_count = next(((window, key) for window, key in windows.items() if key and len(windows) == 1), None)
    by_itself = kept == Kept() and not context.reorders_rows
    return RowTest(scan, kept, value.sql, FALSE if blanks_fail else blank, key_count, bool(windows), by_itself)

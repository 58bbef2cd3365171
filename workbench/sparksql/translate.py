"""The two ways in: a whole query, and a rule's condition on a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.core.table import TableData
from workbench.core.types import BIGINT, INT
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
    """Whether a NULL from `passes` is down to a blank."""
    key_count: tuple[Sql, list[Sql]] | None
    """The window and its key, if the only window counts the rows that share a key."""
    has_windows: bool

    def state(self, blanks_fail: bool) -> Sql:
        """For a cluster, one number for each row: 0 if it passes, 1 if it fails, 2 if it is blank, and else NULL."""
        blank = FALSE if blanks_fail else self.blank
        state = expr(INT, "coalesce(CAST(NOT {} AS INT), CASE WHEN {} THEN 2 ELSE 1 END)", self.passes, blank)
        if self.kept.sql != TRUE and self.has_windows:
            tests = (
                holds("{} IN ({})", self.scan.row, _rows_where(self.scan, holds("{} = {}", state, n), self.kept.sql))
                for n in (1, 2)
            )
            state = expr(INT, "CASE WHEN {} THEN 1 WHEN {} THEN 2 ELSE 0 END", *tests)
        state = state if self.kept.sql == TRUE else when(self.kept.sql, state)
        return state if self.kept.spoilt is None else when(self.kept.spoilt, literal(1), state)

    def key_hashes(self) -> Sql:
        assert self.key_count
        return self.scan.select([self._hash()], clause("WHERE {}", self.kept.sql))

    def _hash(self) -> Sql:
        assert self.key_count
        return expr(BIGINT, "hash({})", listed(self.key_count[1]))

    def outcomes(self, repeated_hashes: Sql | None = None) -> Sql:
        """A query of r, passes and blank. Rows that `where` leaves out are missing from it.

        Given the hashes that occur more than once, only those rows go through the window, which saves most of its
        time and memory. Every other row is alone with its key.
        """
        parts = [(self.passes, self.blank, self.kept.sql)]
        if self.key_count and repeated_hashes:
            repeated = holds("{} IN ({})", self._hash(), repeated_hashes)
            alone = [part.substitute(self.key_count[0], Sql("1", type=BIGINT)) for part in (self.passes, self.blank)]
            parts = [
                (self.passes, self.blank, all_of([self.kept.sql, repeated])),
                (alone[0], alone[1], all_of([self.kept.sql, holds("NOT {}", repeated)])),
            ]
        if self.kept.spoilt is not None:
            parts.append((Sql("FALSE"), Sql("FALSE"), self.kept.spoilt))
        selects = (
            self.scan.select(
                [clause("{}, {} AS passes, {} AS blank", self.scan.row, *part[:2])], clause("WHERE {}", part[2])
            )
            for part in parts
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


def translate_test(text: str, where: str, table: TableData, context: Context) -> RowTest:
    scan = Scan(table)
    kept = translate_where(where, scan, context)
    value, scope = translate_expression(text, scan, context, is_condition=True)
    blank = any_of(read.blank for read in scope.reads)
    if value.junk is not None:
        blank = all_of([blank, is_null(value.junk)])
    windows = dict(scope.windows_read)
    key_count = next(((window, key) for window, key in windows.items() if key and len(windows) == 1), None)
    return RowTest(scan, kept, value.sql, blank, key_count, bool(windows))

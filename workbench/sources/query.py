"""`wb.sql`: a Spark SQL query as a table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from workbench.core.clock import Clock
from workbench.core.storage import Derived, Storage
from workbench.core.table import Column, GivenTables, Note, Tables, distinct_names
from workbench.engines import run
from workbench.sources.propose import reading_notes, with_unreadable
from workbench.sources.read import reader
from workbench.sources.table import DEEPEST, Origin, Table
from workbench.sparksql.arithmetic import with_whole_days
from workbench.sparksql.relations import Opened, order_by
from workbench.sparksql.scope import Context
from workbench.sparksql.translate import translate_query
from workbench.sparksql.tree import Sql, clause, listed
from workbench.sparksql.values import Value


def sql(query: str, /, *, timezone: str = "UTC", engine: Any = None, **tables: Any) -> Table:
    """Runs a Spark SQL query on the tables given by name. It can read nothing else, and changes nothing."""
    opened = reader(engine, tables.values())
    return run_query(query, GivenTables({name: opened(data) for name, data in tables.items()}), Clock(timezone))


def run_query(
    query: str, tables: Tables, clock: Clock, *, row_by_row: bool = False, values: Iterable[str] = ()
) -> Table:
    """A query that works `row_by_row` on one table is put off until its rows are read, so that several make one pass.

    The columns named in `values` are stored as their values, and no longer as they were typed.
    """
    context = Context(tables, clock)
    relation = translate_query(query, context)
    rows = relation.opened(context)
    parts: list[Sql] = []
    columns = []
    for name, value in zip(distinct_names(relation.names), rows.values, strict=True):
        value = Value(value.sql, value.junk) if name in values else value
        at, doubtful = len(parts), int(value.junk is not None)
        if value.reading is not None and value.typed is not None:  # a cell passed through keeps its text and reading
            columns.append(Column(name, value.type, text_at=at, reading=value.reading, unreadable=doubtful))
            parts.append(value.typed)
        else:
            text = value.typed or value.junk
            columns.append(Column(name, value.type, at, at + 1 if text else None, unreadable=doubtful))
            stored_value = with_whole_days(value.sql)  # Arrow's nanoseconds end at 292 years
            parts += [stored_value, text] if text else [stored_value]
    storage, count = _stored(parts, rows, context, row_by_row)
    stored = run.stored_types(storage)
    columns = [c if c.value_at is None or c.type.is_interval else replace(c, type=stored[c.value_at]) for c in columns]
    inputs = (
        source for read in context.tables_read.values() if isinstance(read, Table) for source in read.origin.sources
    )
    table = Table("query", tuple(columns), storage, count, origin=Origin(inputs=tuple(dict.fromkeys(inputs))))
    table = replace(table, columns=with_unreadable(table, columns))
    notes = [note for read in context.tables_read.values() for note in read.notes if note.damage]
    if context.skipped:
        notes.append(Note("unreadable", "Sums, averages and other aggregates leave out unreadable cells."))
    return replace(table, notes=(*(replace(note, rows=()) for note in notes), *reading_notes(table)))


def _stored(parts: list[Sql], rows: Opened, context: Context, row_by_row: bool) -> tuple[Storage, int]:
    names, read = [f"c{n}" for n in range(len(parts))], list(context.tables_read.values())
    # Whoever reads it later does so in UTC.
    if (
        row_by_row
        and len(read) == len(rows.order) == 1
        and not context.reorders_rows
        and context.clock.timezone == "UTC"
    ):
        depth = read[0].storage.depth + 1 if isinstance(read[0].storage, Derived) else 1
        if depth <= DEEPEST:
            named = (clause(f"{{}} AS {name}", part) for name, part in zip(names, parts, strict=True))
            query = clause("SELECT {}, {} AS r FROM {}", listed(named), rows.order[0].sql, rows.item)
            return Derived(query, len(parts), depth, context.cluster), read[0].rows
    order = order_by(rows.order if context.reorders_rows or context.cluster else ())
    return run.keep(clause("SELECT {} FROM {} {}", listed(parts), rows.item, order), context.clock.timezone)

"""A column at a glance: blanks, distinct values and a small distribution. All exact, over the whole table."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

from workbench.core.table import Column
from workbench.core.types import DOUBLE, STRING
from workbench.engines import duck
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause, expr, listed, literal, plain_cast

BINS = 16
TOP_VALUES = 8


@dataclass(frozen=True)
class Glance:
    blank: int
    unreadable: int
    distinct: int
    bars: tuple[tuple[str, int], ...]
    """A histogram's ranges, or the most common values, each with its number of rows."""
    is_histogram: bool = False


_known: WeakKeyDictionary[Table, dict[str, Glance]] = WeakKeyDictionary()


def glance(table: Table, name: str) -> Glance:
    column, known = table.column(name), _known.setdefault(table, {})
    if column.name not in known:
        known[column.name] = _measure(table, column)
    return known[column.name]


def _measure(table: Table, column: Column) -> Glance:
    scan = Scan(table)
    cell = scan.cell(column)
    ordered = (column.type.is_number or column.type.is_temporal) and not column.undecided
    value = cell.sql if ordered else typed_text(scan, column) if column.type.items else cell.text
    junk = cell.junk if ordered and cell.junk else Sql("CAST(NULL AS VARCHAR)")
    groups = scan.select([clause("{} AS value, {} AS junk, count(*) AS n", value, junk)], Sql("GROUP BY ALL"))
    each = Sql("value", type=value.type)
    position = (
        plain_cast(expr(DOUBLE, "epoch({})", each) if column.type.is_temporal else each, DOUBLE)
        if ordered
        else Sql("NULL::DOUBLE")
    )
    query = clause(
        "SELECT sum(n) FILTER (WHERE value IS NULL AND junk IS NULL), count(value) + count(junk), "
        "min({0}) FILTER (WHERE isfinite({0})), max({0}) FILTER (WHERE isfinite({0})), "
        "list_transform(min_by(struct_pack(value, junk, n), struct_pack(most := -n, value, junk), {1}) "
        "FILTER (WHERE value IS NOT NULL OR junk IS NOT NULL), "
        "lambda top: (coalesce(top.junk, {2}), top.n)) FROM ({3})",
        position,
        TOP_VALUES,
        plain_cast(Sql("top.value"), STRING),
        groups,
    )
    ((blank, distinct, low, high, top),) = duck.fetch_rows(query)
    if distinct <= TOP_VALUES or low is None or not 0 < high - low < float("inf"):
        return Glance(blank or 0, column.unreadable, distinct, tuple(top or ()))
    whole = column.type.label in ("integer", "date")
    unit = 86_400 if column.type.is_temporal else 1
    width = -((low - high - unit) // (BINS * unit)) * unit if whole else (high - low) / BINS
    number = position.substitute(each, value)
    bin_of = clause(
        "least(CAST(floor(({} - {}) / {}) AS INT), {})", number, literal(low), literal(float(width)), BINS - 1
    )
    counts = dict(
        duck.fetch_rows(
            scan.select([listed([bin_of, Sql("count(*)")])], clause("WHERE isfinite({}) GROUP BY 1", number))
        )
    )
    edges = [(low + n * width, min(low + (n + 1) * width - unit * whole, high)) for n in range(max(counts) + 1)]
    bars = tuple(
        (" to ".join(dict.fromkeys(_label(x, column) for x in edge)), counts.get(n, 0)) for n, edge in enumerate(edges)
    )
    return Glance(blank or 0, column.unreadable, distinct, bars, is_histogram=True)


def _label(position: float, column: Column) -> str:
    if not column.type.is_temporal:
        return (
            f"{position:,.0f}" if column.type.label == "integer" or 1000 <= abs(position) < 1e15 else f"{position:.4g}"
        )
    moment = datetime(1970, 1, 1) + timedelta(seconds=min(max(position, -62e9), 253e9))
    return moment.isoformat(" ", "minutes")[: 10 if column.type.label == "date" else None]

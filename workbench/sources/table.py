"""The table that users hold, and the ways of getting its cells out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast
from uuid import uuid4

import numpy as np
import pyarrow as pa

from workbench.core.jobs import checkpoint
from workbench.core.storage import Derived, InMemory, ParquetFile, Storage, arrow_numbers
from workbench.core.table import UNREADABLE, Column, TableData
from workbench.core.types import STRING
from workbench.core.words import counted
from workbench.engines import duck, run, spool
from workbench.sources.options import ReadOptions
from workbench.sources.row_sets import InClusterRows, bitmap, check_few, is_among, numbers
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Source, Sql, clause, expr, listed, plain_cast, source

if TYPE_CHECKING:
    import pandas as pd

    from workbench.connections.registry import Place

DEEPEST = 8
"""How many queries may be put off one upon another."""
MANY_ROWS = 500_000
STRETCH_CELLS, STRETCH_BYTES = 1_000_000, 4_000_000


@dataclass(frozen=True)
class Origin:
    """Where a table came from, and how it was read."""

    source: str = ""
    """A path, a glob or a URL. Empty for data that was handed over."""
    stamp: str = ""
    options: ReadOptions = field(default_factory=ReadOptions)
    found: dict[str, Any] = field(default_factory=dict)
    """The sheet, header row, encoding and separator that were used, whether given or not."""
    inputs: tuple[str, ...] = ()
    """The sources of the tables that it was made from."""
    place: Place | None = None
    """Its source, if that is in a connection."""

    @property
    def sources(self) -> tuple[str, ...]:
        own = (self.source, self.found.get("address", self.source)) if self.source else ()
        return tuple(dict.fromkeys([*own, *self.inputs]))


@dataclass(frozen=True, eq=False, repr=False)
class Table(TableData):
    origin: Origin = field(default_factory=Origin)
    line_at: int | None = None
    """The stored column that holds each row's line or sheet row in the source."""

    def __repr__(self) -> str:
        columns = ", ".join(f"{column.name} {column.label}" for column in self.columns[:30])
        notes = "".join(f"\nNote: {note.message}" for note in self.notes)
        return f"Table {self.name}, {counted(self.rows, 'row')}: {columns}{', …' * (len(self.columns) > 30)}{notes}"

    def __len__(self) -> int:
        return self.rows

    def __bool__(self) -> bool:
        return True  # a table with no rows is still a table

    def declared(self, column: Column) -> dict[str, Any]:
        """Its `column_type` and whether it is `nullable`, as its database has them or else as it is read."""
        own = {"column_type": str(column.type).upper(), "nullable": True}
        return dict(self.origin.found.get("columns", {}).get(column.name, own))

    def changed(self, **changes: Any) -> Table:
        return replace(self, version=uuid4().hex, **changes)

    def holding(self, data: pa.Table) -> Table:
        """The same columns over other stored rows."""
        return self.changed(storage=InMemory.of(data), rows=data.num_rows)

    def with_columns(self, names: Iterable[str]) -> Table:
        """Only these, so that the others are never read."""
        columns = [self.column(name) for name in dict.fromkeys(names)]
        used = sorted({at for column in columns for at in (column.value_at, column.text_at) if at is not None})
        places = {at: n for n, at in enumerate(used)}
        moved = (column.moved(places.__getitem__) for column in columns)
        storage = self.storage
        if isinstance(storage, InMemory):
            storage = InMemory.of(storage.data.select(used))
        else:
            cells = listed(Sql(f"c{at} AS c{n}") for at, n in places.items())
            depth = storage.depth if isinstance(storage, Derived) else 1
            storage = Derived(clause("SELECT {}, r FROM {}", cells, source(storage)), len(used), depth, storage.engine)
        return self.changed(storage=storage, columns=tuple(moved), line_at=None)

    def pieces(self, doing: str = "") -> Iterator[Table]:
        """The table in order, a piece in memory at a time. There is always at least one."""
        done = 0
        for data in duck.stream(clause("SELECT * EXCLUDE (r) FROM {}", source(self.here().storage))):
            checkpoint(doing, done / max(self.rows, 1))
            done += data.num_rows
            yield self.holding(data)

    def pick(self, rows: Sequence[int] | np.ndarray[Any, Any]) -> Table:
        """These rows, counted from 0, in this order."""
        rows = np.asarray(rows, dtype=np.int64)
        if isinstance(self.storage, InMemory):
            return self.holding(_taken(self.storage.data.drop_columns("r"), rows))
        if self.storage.engine:
            check_few(len(rows))
        if isinstance(self.storage, Derived) and self.storage.sides:
            sides = (replace(self, storage=side).pick(rows).storage for side in self.storage.sides)
            cells = [column for side in sides for column in cast(InMemory, side).data.columns[:-1]]
            return self.holding(pa.table(cells, [""] * len(cells)))
        if isinstance(file := self.storage, ParquetFile) and len(rows):
            file.check_unchanged()
            size = min(STRETCH_CELLS // file.width, STRETCH_BYTES * self.rows // file.path.stat().st_size) + 1
            if rows.max() < (start := int(rows.min()) // size * size) + size:
                return self.holding(_taken(_stretch(file, start, size), rows - start))
        wanted = is_among(Sql("r"), rows) if len(rows) else Sql("FALSE")
        data = run.fetch(clause("SELECT * EXCLUDE (r) FROM {} WHERE {} ORDER BY r", source(self.storage), wanted))
        in_order = bool(np.all(rows[1:] > rows[:-1]))
        return self.holding(data if in_order else data.take(arrow_numbers(np.argsort(np.argsort(rows)))))

    def here(self) -> Table:
        """The same table, brought back if it is in a cluster."""
        if not self.storage.engine:
            return self
        check_few(self.rows)
        return replace(self, storage=InMemory.of(run.fetch(self.in_order())))

    def in_order(self) -> Sql:
        """The query of its stored rows, for a cluster, where they have no order of their own."""
        return clause("SELECT * EXCLUDE (r) FROM {} ORDER BY r", source(self.storage))

    def only(self, rows: Any) -> Table:
        """Those in a set of its rows. They stay where they are, and many are only picked out when they are read."""
        if self.storage.engine:
            return self._only_in_cluster(rows) if len(rows) else self.emptied()
        is_few = len(rows) <= duck.BATCH_ROWS
        if isinstance(self.storage, InMemory) or not rows or (is_few and _can_skip_rows(self.storage)):
            return self.pick(numbers(rows))
        marks = np.zeros(self.rows, np.uint8)
        marks[numbers(rows)] = 1
        wanted = source(InMemory.of(pa.table([arrow_numbers(marks)], ["marks"])))
        picked = "SELECT a.* EXCLUDE (r), row_number() OVER () - 1 AS r FROM {} a POSITIONAL JOIN {} b WHERE b.c0 = 1"
        storage = _derived(clause(picked, source(self.storage), wanted), self.storage.width, self.storage)
        made = self.changed(storage=storage, rows=len(rows))
        return made.kept() if is_few or storage.depth > DEEPEST else made

    def _only_in_cluster(self, rows: Any) -> Table:
        rows = InClusterRows.of(self, rows)
        rows = replace(rows, scan=Scan.of_all([rows.scan]))
        stored = {f"c{n}": rows.scan.stored(n) for n in range(self.storage.width)}
        storage, count = run.keep(rows.select(list(map(Sql, stored)), Sql("ORDER BY r"), **stored), rows.timezone)
        return self.changed(storage=storage, rows=count)

    def beside(self, storage: Storage, columns: Iterable[Column]) -> Table:
        """With more columns, whose cells lie row for row in another storage. Its own need not be copied for that."""
        width = self.storage.width
        moved = (c.moved(lambda at: at + width) for c in columns)
        theirs = listed(Sql(f"b.c{n} AS c{width + n}") for n in range(storage.width))
        both = "SELECT a.* EXCLUDE (r), {}, a.r FROM {} AS a POSITIONAL JOIN {} AS b"
        query = clause(both, theirs, source(self.storage), source(storage))
        wider = replace(_derived(query, width + storage.width, self.storage), sides=(self.storage, storage))
        made = self.changed(storage=wider, columns=(*self.columns, *moved))
        return made.kept() if wider.depth > DEEPEST else made

    def emptied(self) -> Table:
        """With no rows, where it is."""
        if not self.storage.engine:
            return self.pick([])
        nothing = clause("SELECT * FROM {} WHERE FALSE", source(self.storage))
        return self.changed(storage=Derived(nothing, self.storage.width, 1, self.storage.engine), rows=0)

    def subset(self, rows: np.ndarray[Any, Any]) -> Table:
        """As `pick`, for ascending rows that may be too many to hold in memory."""
        return self.only(bitmap(rows)).kept()

    def ready(self) -> Table:
        """To be read often. Many rows are cheaper to work out again than to copy, if a reader can skip to a page."""
        is_large = self.rows > MANY_ROWS and not self.storage.engine
        return self if is_large and _can_skip_rows(self.storage) else self.kept()

    def kept(self) -> Table:
        """With rows that would be worked out at each reading worked out once."""
        if not isinstance(self.storage, Derived):
            return self
        if self.storage.engine:
            return replace(self, storage=self.storage.engine.keep_numbered(self.storage.query)) if self.rows else self
        return replace(
            self, storage=spool.keep(duck.stream(clause("SELECT * EXCLUDE (r) FROM {}", source(self.storage))))[0]
        )

    def lines(self) -> list[int]:
        """Each row's line or sheet row in its source. Empty if it came from no such place."""
        if self.line_at is None:
            return []
        scan = Scan(self.here())
        return list(duck.fetch(scan.select([scan.stored(self.line_at)]))[0].to_pylist())

    def as_typed(self) -> pa.Table:
        """Every cell as text, exactly as it was typed."""
        scan = Scan(self.here())
        return duck.fetch(scan.select([typed_text(scan, column) for column in self.columns])).rename_columns(self.names)

    def to_arrow(self, *, as_text: Collection[str] = ()) -> pa.Table:
        """Unreadable cells are null, with their text in a last column DQ_Unreadable. Undecided columns stay text."""
        table, ready = self.here(), {}
        if isinstance(stored := table.storage, InMemory):
            own = (c for c in self.columns if c.value_at is not None and not c.unreadable and c.name not in as_text)
            ready = {c.name: cells for c in own if _is_usual((cells := stored.data[c.value_at]).type)}
        rest = replace(table, columns=tuple(c for c in self.columns if c.name not in ready))
        query, names = rest.as_values(as_text)
        made = dict(zip(names, duck.fetch(query).columns if names else (), strict=True))
        return pa.table(dict.fromkeys(self.names) | ready | made)

    def as_values(self, as_text: Collection[str] = ()) -> tuple[Sql, list[str]]:
        """The query of what `to_arrow` gives, and the names of its columns."""
        scan, columns, names = self._values(as_text)
        return scan.select(columns), names

    def stored_as_values(self) -> tuple[Storage, list[str]]:
        """The same, with the rows' numbers."""
        scan, columns, names = self._values(())
        named = (clause(f"{{}} AS c{n}", column) for n, column in enumerate(columns))
        return _derived(scan.select([*named, scan.row]), len(names), self.storage), names

    def _values(self, as_text: Collection[str]) -> tuple[Scan, list[Sql], list[str]]:
        scan, names = Scan(self), self.names
        columns = [(typed_text if column.name in as_text else typed_value)(scan, column) for column in self.columns]
        if spoilt := [column for column in self.columns if column.unreadable and column.name not in as_text]:
            pairs = [expr(STRING, "to_json({}) || ':' || to_json({})", c.name, _junk(scan, c)) for c in spoilt]
            texts = expr(STRING, "'{{' || nullif(concat_ws(',', {}), '') || '}}'", listed(pairs))
            entries = listed(clause("{}, {}", c.name, _junk(scan, c)) for c in spoilt)
            columns.append(
                texts.on_spark("nullif(to_json(map_filter(map({}), (k, v) -> v IS NOT NULL)), '{{}}')", entries)
            )
            names.append(UNREADABLE)
        return scan, columns, names

    def to_pandas(self) -> pd.DataFrame:
        """Integers and decimals stay exact, and an unreadable cell keeps its text among its column's values."""
        import pandas as pd

        scan, spoilt = Scan(self.here()), [n for n, column in enumerate(self.columns) if column.unreadable]
        columns = [typed_value(scan, column) for column in self.columns]
        data = duck.fetch(scan.select(columns + [_junk(scan, self.columns[n]) for n in spoilt]))
        junk = dict(zip(spoilt, data.columns[len(columns) :], strict=True))
        series = {name: _series(data[n], junk.get(n)) for n, name in enumerate(self.names)}
        return pd.DataFrame(series, copy=False)


@lru_cache(maxsize=2)
def _stretch(file: ParquetFile, start: int, size: int) -> pa.Table:
    """A reader unpacks far more rows than a page has, and the next page is mostly among them."""
    return duck.fetch(
        clause("SELECT * EXCLUDE (r) FROM {} WHERE r >= {} AND r < {}", source(file), start, start + size)
    )


def is_side_by_side(storage: Storage) -> bool:
    """A query on tables that lie so has to read them from their first row on, and on one core."""
    return sum(isinstance(node, Source) for node in source(storage).walk()) > 1


def _can_skip_rows(storage: Storage) -> bool:
    if isinstance(storage, Derived) and storage.sides:
        return all(map(_can_skip_rows, storage.sides))
    return not is_side_by_side(storage)


def _derived(query: Sql, width: int, base: Storage) -> Derived:
    return Derived(query, width, base.depth + 1 if isinstance(base, Derived) else 1)


def _is_usual(kind: pa.DataType) -> bool:
    """Whether DuckDB would give such cells back just as they are."""
    usual = pa.string(), pa.int32(), pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us")
    return kind in (*usual, pa.list_(pa.string())) or pa.types.is_decimal128(kind)


def _taken(data: pa.Table, rows: np.ndarray[Any, Any]) -> pa.Table:
    """Batch by batch, since Arrow's own `take` first copies each whole column into one."""
    order = np.argsort(rows, kind="stable")
    ascending, start, found = rows[order], 0, []
    for batch in data.to_batches():
        low, high = np.searchsorted(ascending, [start, start + batch.num_rows])
        if high > low:
            found.append(batch.take(arrow_numbers(ascending[low:high] - start)))
        start += batch.num_rows
    return pa.Table.from_batches(found, data.schema).take(arrow_numbers(np.argsort(order)))


def typed_text(scan: Scan, column: Column) -> Sql:
    if column.reading is not None and column.text_at is not None:
        return scan.stored(column.text_at)  # planning a reading that nothing uses is slow in a wide table
    cell = scan.cell(column)
    if cell.typed is not None:
        return cell.typed
    if column.type.name == "array" and column.is_flag:
        return expr(STRING, "CASE WHEN len({0}) = 0 THEN '' ELSE array_to_string({0}, ',') END", cell.sql)
    if column.type.items:
        return plain_cast(expr(STRING, "to_json({})", cell.sql), STRING)
    return cell.text if column.type.is_decimal else plain_cast(cell.sql, STRING)


def typed_value(scan: Scan, column: Column) -> Sql:
    if column.value_at is not None:
        return scan.stored(column.value_at)
    cell = scan.cell(column)
    return cell.text if column.undecided else cell.sql


def _junk(scan: Scan, column: Column) -> Sql:
    junk = scan.cell(column).junk
    assert junk is not None
    return junk


def _series(values: pa.ChunkedArray, junk: pa.ChunkedArray | None) -> pd.Series[Any]:
    import pandas as pd

    if junk is not None and junk.null_count < len(junk):
        pairs = zip(_objects(values), junk.to_pylist(), strict=True)
        return pd.Series([value if text is None else text for value, text in pairs], dtype=object)
    if pa.types.is_interval(values.type) and not any(span and span.months for span in values.to_pylist()):
        return pd.Series(
            [span and pd.Timedelta(days=span.days, nanoseconds=span.nanoseconds) for span in values.to_pylist()]
        )
    if pa.types.is_nested(values.type):
        return pd.Series(values.to_pylist(), dtype=object)
    if values.null_count and pa.types.is_integer(values.type):
        return pd.Series(values.to_pandas(types_mapper=pd.ArrowDtype)).convert_dtypes(dtype_backend="numpy_nullable")
    try:
        return pd.Series(values.to_pandas())
    except (ValueError, OverflowError):
        return pd.Series(_objects(values), dtype=object)


def _objects(values: pa.ChunkedArray) -> list[object]:
    try:
        return list(values.to_pylist())
    except (ValueError, OverflowError):  # Python's dates end with the year 9999
        return list(values.cast(pa.string()).to_pylist())

"""The two columns that a checked table starts with."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core import types
from workbench.core.jobs import checkpoint
from workbench.core.storage import Derived, InMemory, Numbers, Storage, arrow_numbers
from workbench.core.table import REASONS, ROW, RULE_IDS, VIOLATIONS, Column
from workbench.engines import duck, spool
from workbench.sources.grid import text_column
from workbench.sources.row_sets import among, bitmap, numbers, with_hits
from workbench.sources.table import Table
from workbench.sparksql.tree import clause


def hits_in(rows: Numbers | range, failing: Mapping[str, FrozenBitMap]) -> tuple[Numbers, pa.Array]:
    """For each of these rows: how many of the sets it is in, and a list of their names."""
    if isinstance(rows, range):
        hits = [numbers(found) - rows.start for found in among(list(failing.values()), FrozenBitMap(rows))]
    else:
        order, within = np.argsort(rows, kind="stable"), among(list(failing.values()), bitmap(rows))
        hits = [order[np.searchsorted(rows[order], numbers(found))] for found in within]
    at = np.concatenate([np.zeros(0, np.int64), *hits])
    rules = np.repeat(np.arange(len(hits)), [len(hit) for hit in hits])[np.argsort(at, kind="stable")]
    counts = np.bincount(at, minlength=len(rows)).astype(np.int32)
    offsets = np.concatenate([np.zeros(1, np.int32), np.cumsum(counts, dtype=np.int32)])
    ids = pa.ListArray.from_arrays(arrow_numbers(offsets), text_column(list(failing)).take(arrow_numbers(rules)))
    return counts, ids


def hits_of_all(rows: int, failing: Mapping[str, FrozenBitMap]) -> Storage:
    """The same for every row of a table, as two stored columns."""

    def pieces() -> Iterator[pa.Table]:
        for start in range(0, max(rows, 1), duck.BATCH_ROWS):
            checkpoint()
            counts, ids = hits_in(range(start, min(start + duck.BATCH_ROWS, rows)), failing)
            yield pa.table([arrow_numbers(counts), ids], ["count", "names"])

    return spool.keep(pieces())[0]


def with_flags(piece: Table, rows: Numbers, failing: Mapping[str, FrozenBitMap], name: str = VIOLATIONS) -> Table:
    """A piece that holds these rows, with its flags in front. `failing` gives each rule's rows, by its ID."""
    assert isinstance(piece.storage, InMemory)
    counts, ids = hits_in(rows, failing)
    data = piece.storage.data.drop_columns("r").append_column("count", arrow_numbers(counts)).append_column("ids", ids)
    return _led_by_flags(piece.holding(data), name, piece.storage.width, piece.storage.width + 1)


def flagged(table: Table, failing: Mapping[str, FrozenBitMap], name: str = VIOLATIONS) -> Table:
    """All of a table, with its flags in front. Its rows stay where they are."""
    width, engine = table.storage.width, table.storage.engine
    if not engine:
        return _led_by_flags(table.beside(hits_of_all(table.rows, failing), ()), name, width, width + 1)
    query, timezone = with_hits(table, failing)
    query = clause(f"SELECT * EXCLUDE (r), len(c{width}) AS c{width + 1}, r FROM ({{}})", query)
    storage = Derived(query, width + 2, 1, engine) if timezone == "UTC" else engine.keep_numbered(query, timezone)
    return _led_by_flags(table.changed(storage=storage), name, width + 1, width)


def _led_by_flags(table: Table, name: str, count_at: int, ids_at: int) -> Table:
    flags = Column(name, types.INT, count_at), Column(RULE_IDS, types.array_of(types.STRING), ids_at)
    return replace(table, columns=(*flags, *making_room(table)))


def making_room(table: Table) -> list[Column]:
    """Flags that came from outside move aside: DQ_Violations becomes DQ_Violations_Previous, and so on."""
    flags = {name.lower() for name in (VIOLATIONS, RULE_IDS, REASONS, ROW)}
    return [
        replace(c, name=c.name + "_Previous") if c.name.lower().replace("_previous", "") in flags else c
        for c in table.columns
    ]


def renamed(table: Table) -> dict[str, str]:
    """Each column's name in the checked table."""
    return dict(zip(table.names, (column.name for column in making_room(table)), strict=True))

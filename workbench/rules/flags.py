"""The two columns that a checked table starts with."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core import types
from workbench.core.storage import Derived, InMemory, Numbers, arrow_numbers
from workbench.core.table import REASONS, ROW, RULE_IDS, VIOLATIONS, Column
from workbench.sources.grid import text_column
from workbench.sources.row_sets import among, bitmap, numbers, with_hits
from workbench.sources.table import Table
from workbench.sparksql.tree import clause


def hits_in(rows: Numbers, failing: Mapping[str, FrozenBitMap]) -> tuple[Numbers, pa.Array]:
    """For each of these rows: how many of the sets it is in, and a list of their names."""
    wanted, order = bitmap(rows), np.argsort(rows, kind="stable")
    ascending = rows[order]
    hits = [order[np.searchsorted(ascending, numbers(found))] for found in among(list(failing.values()), wanted)]
    at = np.concatenate([np.zeros(0, np.int64), *hits])
    rules = np.repeat(np.arange(len(hits)), [len(hit) for hit in hits])[np.argsort(at, kind="stable")]
    counts = np.bincount(at, minlength=len(rows)).astype(np.int32)
    offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    ids = pa.ListArray.from_arrays(arrow_numbers(offsets), text_column(list(failing)).take(arrow_numbers(rules)))
    return counts, ids


def with_flags(piece: Table, rows: Numbers, failing: Mapping[str, FrozenBitMap], name: str = VIOLATIONS) -> Table:
    """A piece that holds these rows, with its flags in front. `failing` gives each rule's rows, by its ID."""
    assert isinstance(piece.storage, InMemory)
    counts, ids = hits_in(rows, failing)
    stored = piece.storage.data.drop_columns("r")
    width = stored.num_columns
    flags = Column(name, types.INT, width), Column(RULE_IDS, types.array_of(types.STRING), width + 1)
    data = stored.append_column("violations", arrow_numbers(counts)).append_column("ids", ids)
    return piece.holding(data).changed(columns=(*flags, *making_room(piece)))


def flagged_in_cluster(table: Table, failing: Mapping[str, FrozenBitMap], name: str = VIOLATIONS) -> Table:
    """All of a table that is in a cluster, with its flags in front. It stays there."""
    (query, timezone), width = with_hits(table, failing), table.storage.width
    query = clause(f"SELECT * EXCLUDE (r), len(c{width}) AS c{width + 1}, r FROM ({{}})", query)
    engine = table.storage.engine
    storage = Derived(query, width + 2, 1, engine) if timezone == "UTC" else engine.keep_numbered(query, timezone)
    flags = Column(name, types.INT, width + 1), Column(RULE_IDS, types.array_of(types.STRING), width)
    return table.changed(storage=storage, columns=(*flags, *making_room(table)))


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

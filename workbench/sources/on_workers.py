"""Work that needs Python, done where a cluster's rows are. Its workers must have workbench installed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import pyarrow as pa

from workbench.core import errors
from workbench.core.storage import Storage
from workbench.core.table import Column, Note, rebuilt
from workbench.core.types import STRING
from workbench.engines import duck, spool
from workbench.sources.table import Table
from workbench.sparksql.tree import Sql, clause, source

Batches = Iterator[pa.RecordBatch]


def _on_one(frame: Any, work: Callable[[Storage, int], Iterator[bytes]]) -> Any:
    """A frame of what `work` gives for all the rows. Its first row is JSON, which may be that of an error."""
    from pyspark.sql.pandas.types import to_arrow_schema

    schema = to_arrow_schema(frame.schema)

    def run(batches: Batches) -> Batches:
        pieces = (pa.Table.from_batches([batch]).cast(schema) for batch in batches)
        try:
            made = work(*spool.keep(chain([schema.empty_table()], pieces)))
            head = next(made)
        except errors.WorkbenchError as error:
            head, made = json.dumps({"error": str(error)}).encode(), iter(())
        for number, part in enumerate(chain([head], made)):
            yield pa.record_batch([pa.array([number], pa.int64()), pa.array([part], pa.binary())], ["number", "part"])

    return frame.coalesce(1).mapInArrow(run, "number long, part binary")


def _head(frame: Any) -> Any:
    if "error" in (head := json.loads(bytes(frame.where("number = 0").collect()[0].part))):
        raise errors.FlowError(head["error"])
    return head


def figures_from_a_worker(cluster: Any, query: Sql, work: Callable[[Storage, int], dict[str, Any]]) -> Any:
    """What `work` makes of a query's rows, by way of JSON."""
    with cluster.frame(query) as frame:
        return _head(_on_one(frame.repartition(1), lambda *rows: iter([json.dumps(work(*rows)).encode()])))


def table_from_a_worker(table: Table, work: Callable[[Table], Table]) -> Table:
    """One worker gets the whole table, since Python may look at any of its rows."""
    from pyspark.sql.pandas.types import from_arrow_schema

    cluster, columns, name = table.storage.engine, table.columns, table.name

    def parts(storage: Storage, rows: int) -> Iterator[bytes]:
        made = work(Table(name, columns, storage, rows))
        pieces = duck.stream(duck.in_plain_types(made.storage))
        first = next(pieces)
        about = {"columns": list(map(asdict, made.columns)), "notes": [note.spec() for note in made.notes]}
        yield json.dumps(about | {"rows": made.rows, "schema": first.schema.serialize().hex().decode()}).encode()
        for piece in chain([first], pieces):
            yield from (batch.serialize().to_pybytes() for batch in piece.to_batches())

    with cluster.frame(table.in_order()) as frame:
        head = _head(sent := _on_one(frame, parts).localCheckpoint())
        schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(head["schema"])))

        def unpacked(batches: Batches) -> Batches:
            return (pa.ipc.read_record_batch(pa.py_buffer(part), schema) for b in batches for part in b[1].to_pylist())

        rows = sent.where("number > 0").mapInArrow(unpacked, from_arrow_schema(schema, prefer_timestamp_ntz=True))
        storage = cluster.stored(worked_out := rows.localCheckpoint(), worked_out)
    notes = tuple(rebuilt(Note, note) for note in head["notes"])
    return Table(name, tuple(map(Column.restored, head["columns"])), storage, head["rows"], notes)


def answers_from_workers(
    asked: Table, keys: int, width: int, answer: Callable[..., Sequence[str | None] | None]
) -> Table:
    """Its first `keys` columns are texts. It gains the parts of each row's answer as v0, v1, …, and `lacks`."""
    cluster, stored = asked.storage.engine, asked.storage.width
    places = [column.value_at if column.value_at is not None else column.text_at for column in asked.columns[:keys]]

    def run(batches: Batches) -> Batches:
        for batch in batches:
            found = [answer(*cells) for cells in zip(*(batch[at].to_pylist() for at in places), strict=True)]
            parts = [pa.array([one and one[n] for one in found], pa.string()) for n in range(width)]
            lacks = pa.array([None if one else "yes" for one in found], pa.string())
            columns = [*batch.columns[:-1], *parts, lacks, batch.columns[-1]]
            yield pa.record_batch(columns, [f"c{n}" for n in range(len(columns))])

    with cluster.frame(clause("SELECT * FROM {}", source(asked.storage))) as frame:
        kinds = [*(field.dataType.simpleString() for field in frame.schema[:-1]), *["string"] * (width + 1), "long"]
        made = frame.mapInArrow(run, ", ".join(f"c{n} {kind}" for n, kind in enumerate(kinds))).localCheckpoint()
        storage = cluster.stored(made, made)
    more = (Column(name, STRING, stored + n) for n, name in enumerate([*(f"v{n}" for n in range(width)), "lacks"]))
    return asked.changed(storage=storage, columns=(*asked.columns, *more))
